#include "runtime/diagnosis/precision_trial.h"

#include "kernels/registry.h"
#include "optimizer/quantizer/drift.h"
#include "runtime/diagnosis/benchmarks.h"
#include "runtime/diagnosis/graph_run.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Quantizing takes about ten runs, besides the search for sensitive layers, which is cut short.
constexpr double kSlowestQuantizedRun = 2;
constexpr double kSensitivitySeconds = 5;
// Calibration holds all of a run's tensors at once, and a copy of each.
constexpr double kMostCalibratedBytes = 1 << 30;

bool CanQuantizeInTrial(const Evidence& evidence) {
  double bytes = 0;
  for (const PlannedNode& node : evidence.nodes) {
    if (node.step->has_work) bytes += static_cast<double>(node.step->result.byte_size());
  }
  return evidence.settings.optimize && bytes <= kMostCalibratedBytes &&
         evidence.NodeSeconds() <= kSlowestQuantizedRun;
}

// Two such copies draw the same random numbers.
absl::StatusOr<ModelDefinition> LoadWithSeededNoise(const ProfiledModel& profiled) {
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, profiled.Load(profiled.settings));
  Graph& graph = loaded.definition.signatures[profiled.signature].graph;
  STROP_ASSIGN_OR_RETURN(graph, WithSeededNoise(graph));
  loaded.definition.plans = nullptr;
  return std::move(loaded.definition);
}

absl::StatusOr<QuantizerReport> QuantizeOnInputs(const ProfiledModel& profiled,
                                                 ModelDefinition& model) {
  const Calibration calibration{
      .sample_count = 1,
      .load_sample = [&](size_t /*only*/) { return profiled.BorrowedInputs(); },
      .compile =
          [&](Graph graph) {
            return CompileToRun(std::move(graph), LimitsOf(model), profiled.settings.threads);
          }};
  const Stopwatch quantizing;
  return Quantize(model, calibration,
                  {.signature = profiled.signature,
                   .optimizer = profiled.LoadOptionsFor(profiled.settings).optimizer,
                   .is_out_of_time = [&] { return quantizing.Seconds() > kSensitivitySeconds; }});
}

absl::StatusOr<std::vector<Tensor>> OutputsAsProfiled(const ProfiledModel& profiled) {
  STROP_ASSIGN_OR_RETURN(ModelDefinition model, LoadWithSeededNoise(profiled));
  STROP_ASSIGN_OR_RETURN(const auto executor, profiled.Start(std::move(model), profiled.settings));
  return RunForOutputs(*executor);
}

absl::StatusOr<PrecisionTrial> RunTrial(const ProfiledModel& profiled, Executor& current,
                                        DataType type) {
  // First, so that only one more copy of the model is in memory at a time.
  STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> before, OutputsAsProfiled(profiled));
  STROP_ASSIGN_OR_RETURN(ModelDefinition model, LoadWithSeededNoise(profiled));
  PrecisionTrial trial{.type = type};
  Settings settings = profiled.settings;
  if (IsFloat(type)) {
    settings.precision = type == DataType::kF16 ? Precision::kF16 : Precision::kBF16;
  } else {
    STROP_ASSIGN_OR_RETURN(const QuantizerReport report, QuantizeOnInputs(profiled, model));
    if (report.quantized_conv_gemm_count == 0) return Unsupported("no layer can be quantized");
    trial.is_partly_checked = report.is_partly_checked;
  }
  STROP_ASSIGN_OR_RETURN(const auto narrow, profiled.Start(std::move(model), settings));
  STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> after, RunForOutputs(*narrow));
  for (size_t i = 0; i < before.size(); ++i) {
    DriftMeter meter;
    meter.Add(before[i], after[i]);
    trial.outputs.push_back(meter.Result(narrow->signature().outputs()[i].name));
  }
  STROP_ASSIGN_OR_RETURN(const double ratio, RelativeTime(current, *narrow));
  trial.speedup = 1 / ratio;
  return trial;
}

}  // namespace

std::vector<DataType> TypesWorthTrying(const Evidence& evidence) {
  std::vector<DataType> types;
  const std::optional<Backend> backend = evidence.settings.lowering.backend;
  if (backend == Backend::kEigen || backend == Backend::kReference) return types;
  const Precision now = evidence.settings.precision;
  const Target& host = HostTarget();
  const bool has_bf16 = host.Has(feature::kNeonBf16) ||
                        (host.Has(feature::kAvx512Bf16) && HasBackend(Backend::kOneDnn));
  if (has_bf16 && now != Precision::kBF16) types.push_back(DataType::kBF16);
  if (now != Precision::kF16 && PrecisionOn(host, Precision::kF16, backend) == Precision::kF16) {
    types.push_back(DataType::kF16);
  }
  if (CanQuantizeInTrial(evidence)) types.push_back(DataType::kI8);
  return types;
}

absl::StatusOr<PrecisionTrial> TryType(const ProfiledModel& profiled, Executor& current,
                                       DataType type) {
  try {
    return RunTrial(profiled, current, type);
  } catch (const PastMemoryLimit& error) {
    return absl::ResourceExhaustedError(error.what());
  }
}

}  // namespace strop
