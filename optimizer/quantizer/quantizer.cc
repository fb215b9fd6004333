#include "optimizer/quantizer/quantizer.h"

#include <algorithm>

#include "optimizer/quantizer/calibration_runner.h"
#include "optimizer/quantizer/qdq_graph.h"
#include "optimizer/quantizer/quantization_plan.h"
#include "optimizer/quantizer/sensitivity.h"
#include "optimizer/quantizer/unfuse.h"

namespace strop {
namespace {

absl::StatusOr<NodeSet> NamedNodes(const Graph& graph, const std::set<std::string>& names) {
  NodeSet nodes;
  std::set<std::string> unmatched = names;
  for (const Node& node : graph.nodes()) {
    std::vector<std::string> known = node.sources;
    known.push_back(node.name);
    for (const std::string& name : known) {
      if (!names.contains(name)) continue;
      nodes.insert(&node);
      unmatched.erase(name);
    }
  }
  if (unmatched.empty()) return nodes;
  return Invalid("there is no node ", Quoted(*unmatched.begin()), " to keep in float");
}

absl::StatusOr<Ranges> MeasureRanges(const ModelDefinition& model, size_t signature,
                                     const Graph& graph, const Calibration& calibration) {
  const std::vector<const Value*> values = ValuesToMeasure(graph);
  STROP_ASSIGN_OR_RETURN(Graph probed, InsertQdq(graph, {}, {}, values));
  CalibrationRunner runner(model, signature, std::move(probed), calibration);
  Ranges ranges;
  for (size_t sample = 0; sample < calibration.sample_count; ++sample) {
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, calibration.load_sample(sample));
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, runner.Run(inputs));
    for (size_t i = 0; i < values.size(); ++i) ranges[values[i]].Include(tensors[i]);
    ReportProgress(calibration, "measuring ranges", sample + 1, calibration.sample_count);
  }
  return ranges;
}

}  // namespace

absl::StatusOr<QuantizerReport> Quantize(ModelDefinition& model, const Calibration& calibration,
                                         const QuantizerOptions& options) {
  if (calibration.sample_count == 0) return Invalid("quantizing needs at least one sample");
  STROP_ASSIGN_OR_RETURN(const Graph graph, Unfuse(model.signatures[options.signature].graph));
  QuantizerReport report;
  report.conv_gemm_count =
      static_cast<int>(std::ranges::count_if(graph.nodes(), IsQuantizableConvOrGemm));
  if (report.conv_gemm_count == 0) {
    return Unsupported(
        "there is nothing to quantize: no convolution or matrix product has constant float32 "
        "weights");
  }
  STROP_ASSIGN_OR_RETURN(NodeSet float_nodes, NamedNodes(graph, options.keep_float));
  STROP_ASSIGN_OR_RETURN(const Ranges ranges,
                         MeasureRanges(model, options.signature, graph, calibration));

  // Keeping a node in float changes which tensors are quantized, and the new ones need testing too.
  // Each round keeps at least one more node in float, so the loop ends.
  SensitivitySearch search(model, options.signature, graph, calibration);
  const auto stops = [&] {
    report.is_partly_checked |= options.is_out_of_time && options.is_out_of_time();
    return report.is_partly_checked;
  };
  QuantizationPlan plan;
  std::vector<SensitiveTensor> sensitive;
  std::set<std::string> reported;
  do {
    plan = PlanQuantization(graph, ranges, float_nodes);
    STROP_ASSIGN_OR_RETURN(sensitive, search.Find(plan, stops));
    for (const auto& [value, drift] : sensitive) {
      for (const Node* reader : value->readers) {
        if (!plan.integer_nodes.contains(reader)) continue;
        float_nodes.insert(reader);
        if (!reported.insert(reader->name).second) continue;
        report.sensitive_nodes.push_back({reader->name, drift.name, drift.worst_part_error});
      }
    }
  } while (!sensitive.empty());

  ValueSet rounded(plan.roundings.begin(), plan.roundings.end());
  for (const auto& [value, entry] : plan.params) rounded.insert(value);
  STROP_ASSIGN_OR_RETURN(Graph quantized, InsertQdq(graph, plan, rounded));
  STROP_RETURN_IF_ERROR(Optimize(quantized, options.optimizer).status());
  report.quantized_conv_gemm_count = static_cast<int>(std::ranges::count_if(
      plan.integer_nodes, [](const Node* node) { return IsQuantizableConvOrGemm(*node); }));
  model.signatures[options.signature].graph = std::move(quantized);
  return report;
}

}  // namespace strop
