#include "apps/cli/quantize.h"

#include <cstdio>

#include "absl/strings/str_format.h"

#include "apps/cli/inputs/samples.h"
#include "apps/common/open_model.h"
#include "optimizer/quantizer/quantizer.h"
#include "optimizer/quantizer/weights.h"
#include "schema/graph/copier.h"

namespace strop::cli {
namespace {

// With more than this, an output is hardly the same one.
constexpr double kWorryingError = 0.3;

ModelDefinition CopyOfDefinition(const ModelDefinition& source) {
  ModelDefinition copy{{}, source.variables, source.metadata, source.optimized};
  for (const Signature& signature : source.signatures) {
    copy.signatures.push_back({signature.name, OrThrow(CopyGraph(signature.graph)),
                               signature.variables_read, signature.variables_written,
                               signature.input_aliases, signature.output_aliases,
                               signature.source});
  }
  return copy;
}

GraphRun CompileToRun(Graph graph, int threads) {
  ModelDefinition definition;
  definition.signatures.push_back({"", std::move(graph)});
  const auto executor = std::make_shared<Executor>(
      std::make_shared<const CompiledModel>(std::move(definition)), threads);
  return [executor](const std::vector<Tensor>& inputs) -> absl::StatusOr<std::vector<Tensor>> {
    for (size_t i = 0; i < inputs.size(); ++i) {
      STROP_RETURN_IF_ERROR(executor->SetInputDims(i, inputs[i].dims()));
      STROP_RETURN_IF_ERROR(executor->BindInput(i, inputs[i].data(), inputs[i].bytes().size()));
    }
    STROP_RETURN_IF_ERROR(executor->Run());
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < executor->signature().outputs().size(); ++i) {
      STROP_ASSIGN_OR_RETURN(const TensorRef output, executor->output(i));
      outputs.emplace_back(output.type, output.dims,
                           Bytes::CopyOf(output.data, output.byte_size()));
    }
    return outputs;
  };
}

// A line at the end of each stage, and one a second before that.
class ProgressPrinter {
 public:
  void operator()(absl::string_view stage, size_t done, size_t total) {
    constexpr double kQuietMilliseconds = 1000;
    if (done < total && quiet_.Milliseconds() < kQuietMilliseconds) return;
    quiet_ = {};
    absl::FPrintF(stderr, "strop: %s: %d of %d\n", stage, done, total);
  }

 private:
  Stopwatch quiet_;
};

std::string AsPercent(double share) { return absl::StrFormat("%.2f%%", 100 * share); }

std::string QuantizerText(const QuantizerReport& report, const std::vector<OutputDrift>& drifts,
                          size_t samples) {
  std::string text = absl::StrCat("quantizer: ", report.quantized_products, " of ", report.products,
                                  " convolutions and matrix products are int8, calibrated on ",
                                  Counted(static_cast<int64_t>(samples), "sample"), "\n");
  for (const SensitiveNode& node : report.sensitive_nodes) {
    absl::StrAppend(&text, "  kept ", Quoted(node.name), " in float: it would move ",
                    Quoted(node.output), " by ", AsPercent(node.error), "\n");
  }
  for (const OutputDrift& drift : drifts) {
    absl::StrAppendFormat(&text, "output %s moved by %s, and no element by more than %.3g",
                          Quoted(drift.name), AsPercent(drift.relative_error),
                          drift.largest_change);
    if (AsPercent(drift.worst_part_error) != AsPercent(drift.relative_error)) {
      absl::StrAppend(&text, "; its worst part moved by ", AsPercent(drift.worst_part_error));
    }
    if (drift.reshaped_samples > 0) {
      absl::StrAppend(&text, "; it changed shape for ", Counted(drift.reshaped_samples, "sample"));
    }
    text += "\n";
  }
  return text;
}

Json QuantizerJson(const QuantizerReport& report, const std::vector<OutputDrift>& drifts,
                   size_t samples) {
  Json kept = Json::Array();
  for (const SensitiveNode& node : report.sensitive_nodes) {
    kept.Append(
        Json::Object({{"node", node.name}, {"output", node.output}, {"error", node.error}}));
  }
  Json outputs = Json::Array();
  for (const OutputDrift& drift : drifts) {
    outputs.Append(Json::Object({{"name", drift.name},
                                 {"relative_error", drift.relative_error},
                                 {"worst_part_error", drift.worst_part_error},
                                 {"largest_change", drift.largest_change},
                                 {"reshaped_samples", drift.reshaped_samples}}));
  }
  return Json::Object({{"samples", samples},
                       {"products", report.products},
                       {"quantized_products", report.quantized_products},
                       {"kept_in_float", kept},
                       {"outputs", outputs}});
}

// The library's errors do not name the model.
template <typename T>
T AboutModel(absl::StatusOr<T> result, const Arguments& arguments) {
  if (!result.ok()) Throw(WithContext(result.status(), Printable(arguments.model.path)));
  return *std::move(result);
}

void Shrink(CompressedModel& compressed, const Arguments& arguments) {
  const std::string& name = arguments.compression.weights;
  if (name.empty()) return;
  compressed.shrunk_weights = AboutModel(
      ShrinkWeights(compressed.definition, name == "f16" ? DataType::kF16 : DataType::kI8),
      arguments);
  absl::StrAppend(&compressed.text, "weights: ", Counted(compressed.shrunk_weights, "tensor"),
                  " stored as ", name, "\n");
}

}  // namespace

CompressedModel Compress(const Model& model, const Arguments& arguments) {
  const ModelDefinition& original = model.get()->compiled->definition();
  CompressedModel compressed{CopyOfDefinition(original)};
  const CompressionArguments& wanted = arguments.compression;
  if (wanted.quantize.empty()) {
    Shrink(compressed, arguments);
    return compressed;
  }

  Session session = OpenSession(model, arguments.model);
  SampleFolder folder(wanted.calibration_folder, session, arguments);
  const Calibration calibration{
      .sample_count = folder.size(),
      .load_sample = [&](size_t sample) { return folder.Load(sample); },
      .compile =
          [&](Graph graph) { return CompileToRun(std::move(graph), arguments.model.threads); },
      .progress = ProgressPrinter()};
  const std::vector<std::string>& disabled = arguments.model.disabled_passes;
  const QuantizerOptions options{
      .signature = session.get()->signature_index,
      .keep_float = {wanted.keep_float.begin(), wanted.keep_float.end()},
      .optimizer = {.disabled_passes = {disabled.begin(), disabled.end()}}};
  const QuantizerReport report =
      AboutModel(Quantize(compressed.definition, calibration, options), arguments);
  Shrink(compressed, arguments);

  const Graph& graph = compressed.definition.signatures[options.signature].graph;
  const std::vector<OutputDrift> drifts =
      AboutModel(MeasureDrift(original, options.signature, graph, calibration), arguments);
  for (const OutputDrift& drift : drifts) {
    if (drift.worst_part_error <= kWorryingError) continue;
    Note(absl::StrCat("output ", Quoted(drift.name),
                      " moved far; check the model's accuracy, and that the samples and --mean and "
                      "--std suit it. --keep-float spares a node"));
  }
  compressed.text += QuantizerText(report, drifts, folder.size());
  compressed.quantizer = QuantizerJson(report, drifts, folder.size());
  return compressed;
}

}  // namespace strop::cli
