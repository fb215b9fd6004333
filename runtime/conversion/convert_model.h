// From a loaded model to a .strop file: compress, plan, write.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "runtime/conversion/compress.h"
#include "runtime/tuning/tune_to_cache.h"

namespace strop {

struct ConversionSettings {
  std::optional<QuantizationSettings> quantization;
  std::optional<WeightType> weight_type;
  // Stores a tuned plan for this machine.
  std::optional<TuningSettings> tuning;
  // Names of CPU classes to store the cost model's plans for.
  std::set<std::string> targets;

  bool makes_plans() const { return tuning || !targets.empty(); }
  // The quantizer measures that itself, on its samples.
  bool measures_weights() const { return weight_type == WeightType::kInt4 && !quantization; }
  bool needs_inputs() const { return makes_plans() || measures_weights(); }
};

// Converts `call.model`, which stays as it is, and returns the report. The call's inputs are read
// only if the settings need them. The file is written last, so after a failure `path` is as it was.
absl::StatusOr<Json> ConvertModel(SampleCall call, const LoadRecord& source,
                                  const OptimizerReport& rewrites,
                                  const ConversionSettings& settings, const std::string& path,
                                  ProgressReporter& progress);

}  // namespace strop
