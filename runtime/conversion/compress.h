// Makes a smaller copy of a model: quantized, with its weights in fewer bits, or both.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optimizer/quantizer/quantizer.h"
#include "runtime/json/json.h"
#include "runtime/tuning/dry_run.h"
#include "runtime/tuning/progress.h"
#include "schema/graph/model_definition.h"

namespace strop {

struct QuantizationSettings {
  QuantizerOptions options;
  size_t sample_count = 0;
  // The signature's inputs. Each sample is asked for several times.
  std::function<absl::StatusOr<std::vector<Tensor>>(size_t sample)> load_sample;
  // For the calibration runs.
  int threads = 0;
};

enum class WeightType : uint8_t { kF16, kInt8, kInt4 };

struct CompressedModel {
  ModelDefinition definition;
  // The quantizer's part of the report; null if it did not run.
  Json quantizer;
  int shrunk_weights = 0;
  // How far 4-bit weights moved each output; null if that was not measured here.
  Json moved_outputs;
};

// `weight_type` is for the large float weights that quantizing leaves. An error that one sample
// causes gives its number.
absl::StatusOr<CompressedModel> Compress(const ModelDefinition& original,
                                         const std::optional<QuantizationSettings>& quantization,
                                         std::optional<WeightType> weight_type,
                                         ProgressReporter& progress);

// Fills in `moved_outputs`, from one call of the signature.
absl::Status MeasureMovedOutputs(const SampleCall& original, CompressedModel& compressed);

}  // namespace strop
