#include "optimizer/quantizer/sensitivity.h"

#include <algorithm>

#include "optimizer/quantizer/calibration_runner.h"
#include "optimizer/quantizer/drift.h"
#include "optimizer/quantizer/qdq_graph.h"
#include "schema/graph/op_def.h"
#include "schema/ops/detection.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

// Quantizing one tensor to 8 bits moves a healthy network's outputs by a few hundredths at most.
constexpr double kLargestToleratedError = 0.15;
constexpr size_t kMostProbedSamples = 8;

bool IsComputedFloat(const Value* value) {
  return value != nullptr && !value->constant && IsFloat(value->type.element);
}

// Whether the node selects or ranks by float values, as ArgMax and TopK do, so that a tiny error
// can change its result completely.
bool MakesDiscreteChoice(const Node& node) {
  if (node.op->reads_only_shapes || std::ranges::none_of(node.inputs, IsComputedFloat))
    return false;
  if (node.Is(op::kDetectionPostProcess) || node.Is(op::kHardmax)) return true;
  return std::ranges::any_of(node.outputs, [&](const Value* output) {
    // An elementwise comparison counts only as a model output: an inner one, as for a mask, changes
    // the outputs little.
    return !IsFloat(output->type.element) && (!node.op->elementwise || output->output_uses > 0);
  });
}

// Small probabilities change by large factors in any network, so their logits are judged instead.
const Value* BeforeFinalSoftmax(const Value* value) {
  const Value* source = value;
  while (source->producer != nullptr &&
         (source->producer->op->reshapes || source->producer->Is(op::kTranspose))) {
    source = source->producer->input(0);
  }
  const bool is_softmax = source->producer != nullptr && source->producer->Is(op::kSoftmax);
  return is_softmax ? source->producer->input(0) : value;
}

}  // namespace

SensitivitySearch::SensitivitySearch(const ModelDefinition& model, size_t signature,
                                     const Graph& graph, const Calibration& calibration)
    : model_(model), signature_(signature), graph_(graph), calibration_(calibration) {
  // Error is measured at the probes: the float outputs, and the float inputs of discrete choices
  // and of whatever follows those.
  ValueSet chosen;
  const auto is_chosen = [&](const Value* value) { return chosen.contains(value); };
  const auto add_probe = [&](const Value* value, const std::string& name) {
    if (!IsComputedFloat(value) || is_chosen(value)) return;
    probes_.push_back(BeforeFinalSoftmax(value));
    probe_names_.push_back(name);
  };
  for (const Node& node : graph.nodes()) {
    if (!MakesDiscreteChoice(node) && std::ranges::none_of(node.inputs, is_chosen)) continue;
    for (const Value* input : node.inputs) add_probe(input, input != nullptr ? input->name : "");
    chosen.insert(node.outputs.begin(), node.outputs.end());
  }
  for (size_t i = 0; i < model.signatures[signature].outputs().size(); ++i) {
    add_probe(graph.outputs()[i].value, graph.outputs()[i].name);
  }
}

absl::StatusOr<std::vector<std::vector<Tensor>>> SensitivitySearch::RunWithQdq(
    const QuantizationPlan& plan, const ValueSet& rounded) const {
  STROP_ASSIGN_OR_RETURN(Graph qdq, InsertQdq(graph_, plan, rounded, probes_));
  CalibrationRunner runner(model_, signature_, std::move(qdq), calibration_);
  std::vector<std::vector<Tensor>> results;
  for (const std::vector<Tensor>& sample : samples_) {
    STROP_ASSIGN_OR_RETURN(results.emplace_back(), runner.Run(sample));
    results.back().resize(probes_.size());
  }
  return results;
}

absl::StatusOr<OutputDrift> SensitivitySearch::WorstDrift(const QuantizationPlan& plan,
                                                          const ValueSet& rounded) const {
  STROP_ASSIGN_OR_RETURN(const auto results, RunWithQdq(plan, rounded));
  OutputDrift worst;
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    DriftMeter meter;
    for (size_t i = 0; i < results.size(); ++i) meter.Add(expected_[i][probe], results[i][probe]);
    OutputDrift drift = meter.Result(probe_names_[probe]);
    if (drift.worst_part_error > worst.worst_part_error) worst = std::move(drift);
  }
  return worst;
}

absl::StatusOr<std::vector<SensitiveTensor>> SensitivitySearch::Find(
    const QuantizationPlan& plan, absl::FunctionRef<bool()> stops) {
  if (samples_.empty()) {
    for (const size_t sample : SpreadSamples(calibration_, kMostProbedSamples)) {
      STROP_ASSIGN_OR_RETURN(samples_.emplace_back(), calibration_.load_sample(sample));
    }
    STROP_ASSIGN_OR_RETURN(expected_, RunWithQdq({}, {}));
  }
  const auto params_of = [&](const Value* value) {
    return plan.params.contains(value) ? plan.params.at(value) : Uint8Params();
  };
  std::vector<const Value*> suspects = plan.roundings;
  std::erase_if(suspects, [&](const Value* value) {
    return cleared_.contains(value) && cleared_.at(value) == params_of(value);
  });

  // Bisection: a group that is harmless when quantized together passes in one run, and any other is
  // halved.
  std::vector<SensitiveTensor> sensitive;
  std::vector<absl::Span<const Value* const>> groups;
  if (!suspects.empty()) groups.emplace_back(suspects);
  size_t settled = 0;
  while (!groups.empty() && !stops()) {
    const absl::Span<const Value* const> group = groups.back();
    groups.pop_back();
    STROP_ASSIGN_OR_RETURN(OutputDrift drift,
                           WorstDrift(plan, ValueSet(group.begin(), group.end())));
    if (drift.worst_part_error <= kLargestToleratedError) {
      for (const Value* value : group) cleared_[value] = params_of(value);
    } else if (group.size() == 1) {
      sensitive.push_back({group.front(), std::move(drift)});
    } else {
      groups.push_back(group.subspan(group.size() / 2));
      groups.push_back(group.first(group.size() / 2));
      continue;
    }
    settled += group.size();
    ReportProgress(calibration_, "checking tensors", settled, suspects.size());
  }
  return sensitive;
}

}  // namespace strop
