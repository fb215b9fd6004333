#include "runtime/conversion/compress.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimizer/quantizer/int4_weights.h"
#include "optimizer/quantizer/weights.h"
#include "runtime/diagnosis/graph_run.h"
#include "schema/graph/copier.h"
#include "schema/support/log.h"

namespace strop {
namespace {

absl::StatusOr<ModelDefinition> CopyOfDefinition(const ModelDefinition& source) {
  ModelDefinition copy{.variables = source.variables,
                       .metadata = source.metadata,
                       .onnx_source = source.onnx_source,
                       .optimized = source.optimized,
                       .allowance = LimitsOf(source)};
  for (const Signature& signature : source.signatures) {
    STROP_ASSIGN_OR_RETURN(Graph graph, CopyGraph(signature.graph));
    copy.signatures.push_back({signature.name, std::move(graph), signature.variables_read,
                               signature.variables_written, signature.input_aliases,
                               signature.output_aliases, signature.source});
  }
  return copy;
}

// One NaN would leave every tensor after it with no range to quantize by.
absl::Status CheckHasNoNan(const Tensor& tensor, const Port& port) {
  if (tensor.type() != DataType::kF32) return absl::OkStatus();
  const absl::Span<const float> numbers(tensor.data<float>(), tensor.count());
  if (std::ranges::none_of(numbers, [](float x) { return std::isnan(x); })) return absl::OkStatus();
  return Invalid("input ", Quoted(port.name), " must not hold NaN");
}

// Gives the quantizer its samples and runs its graphs. The quantizer has no way to be cancelled, so
// after a cancellation both of those fail.
class Calibrator {
 public:
  Calibrator(const QuantizationSettings& settings, const ModelDefinition& model,
             ProgressReporter& progress)
      : settings_(settings),
        signature_(model.signatures[settings.options.signature]),
        limits_(LimitsOf(model)),
        progress_(progress) {}

  // The result refers to this object.
  Calibration AsCalibration() {
    return {.sample_count = settings_.sample_count,
            .load_sample = [this](size_t sample) { return Load(sample); },
            .compile = [this](Graph graph) { return Compile(std::move(graph)); },
            .progress =
                [this](absl::string_view stage, size_t done, size_t total) {
                  progress_.Report(std::string(stage), done, total).IgnoreError();
                }};
  }

 private:
  static absl::Status AboutSample(const absl::Status& status, size_t sample) {
    return WithContext(status, absl::StrCat("calibration sample ", sample));
  }

  absl::StatusOr<std::vector<Tensor>> Load(size_t sample) {
    STROP_RETURN_IF_ERROR(progress_.status());
    absl::StatusOr<std::vector<Tensor>> inputs = settings_.load_sample(sample);
    STROP_RETURN_IF_ERROR(AboutSample(inputs.status(), sample));
    for (size_t i = 0; i < inputs->size(); ++i) {
      STROP_RETURN_IF_ERROR(
          AboutSample(CheckHasNoNan((*inputs)[i], signature_.inputs()[i]), sample));
    }
    if (sample == samples_seen_) untried_sample_ = samples_seen_++;
    return inputs;
  }

  GraphRun Compile(Graph graph) {
    return [this, run = CompileToRun(std::move(graph), limits_, settings_.threads)](
               const std::vector<Tensor>& inputs) -> absl::StatusOr<std::vector<Tensor>> {
      STROP_RETURN_IF_ERROR(progress_.status());
      const std::optional<size_t> sample = std::exchange(untried_sample_, std::nullopt);
      absl::StatusOr<std::vector<Tensor>> outputs = run(inputs);
      if (!outputs.ok() && sample) return AboutSample(outputs.status(), *sample);
      return outputs;
    };
  }

  const QuantizationSettings& settings_;
  const Signature& signature_;
  const Allowance limits_;
  ProgressReporter& progress_;
  // The quantizer begins by loading and running each sample in turn. A sample that the model
  // cannot take fails in that first run.
  size_t samples_seen_ = 0;
  std::optional<size_t> untried_sample_;
};

Json QuantizerJson(const QuantizerReport& report, const std::vector<OutputDrift>& drifts,
                   size_t samples) {
  Json kept = Json::Array();
  for (const SensitiveNode& node : report.sensitive_nodes) {
    kept.Append(
        Json::Object({{"node", node.name}, {"output", node.output}, {"error", node.error}}));
  }
  return Json::Object({{"samples", samples},
                       {"products", report.conv_gemm_count},
                       {"quantized_products", report.quantized_conv_gemm_count},
                       {"kept_in_float", kept},
                       {"outputs", DriftsToJson(drifts)}});
}

absl::Status Shrink(CompressedModel& compressed, std::optional<WeightType> type) {
  if (!type) return absl::OkStatus();
  ModelDefinition& model = compressed.definition;
  STROP_ASSIGN_OR_RETURN(
      compressed.shrunk_weights,
      type == WeightType::kInt4
          ? QuantizeWeightsToInt4(model)
          : ShrinkWeights(model, type == WeightType::kF16 ? DataType::kF16 : DataType::kI8));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CompressedModel> Compress(const ModelDefinition& original,
                                         const std::optional<QuantizationSettings>& quantization,
                                         std::optional<WeightType> weight_type,
                                         ProgressReporter& progress) {
  CompressedModel compressed;
  STROP_ASSIGN_OR_RETURN(compressed.definition, CopyOfDefinition(original));
  if (!quantization) {
    STROP_RETURN_IF_ERROR(Shrink(compressed, weight_type));
    return compressed;
  }

  const size_t signature = quantization->options.signature;
  Calibrator calibrator(*quantization, original, progress);
  const Calibration calibration = calibrator.AsCalibration();
  STROP_ASSIGN_OR_RETURN(const QuantizerReport report,
                         Quantize(compressed.definition, calibration, quantization->options));
  if (report.quantized_conv_gemm_count == 0) {
    Warn("no convolution or matrix product could be quantized");
  }
  STROP_RETURN_IF_ERROR(Shrink(compressed, weight_type));
  const Graph& graph = compressed.definition.signatures[signature].graph;
  STROP_ASSIGN_OR_RETURN(const std::vector<OutputDrift> drifts,
                         MeasureDrift(original, signature, graph, calibration));
  compressed.quantizer = QuantizerJson(report, drifts, quantization->sample_count);
  return compressed;
}

absl::Status MeasureMovedOutputs(const SampleCall& original, CompressedModel& compressed) {
  const Calibration one_call{.sample_count = 1,
                             .load_sample = [&](size_t /*only*/) { return original.inputs; },
                             .compile =
                                 [&](Graph graph) {
                                   return CompileToRun(std::move(graph), LimitsOf(*original.model),
                                                       original.threads);
                                 }};
  const Graph& graph = compressed.definition.signatures[original.signature].graph;
  STROP_ASSIGN_OR_RETURN(const std::vector<OutputDrift> drifts,
                         MeasureDrift(*original.model, original.signature, graph, one_call));
  compressed.moved_outputs = DriftsToJson(drifts);
  return absl::OkStatus();
}

}  // namespace strop
