// Compares two files of one model, such as a float one and its quantized copy, layer by layer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// A node of the baseline whose result the other model computes too. Errors are relative RMS ones.
struct ComparedLayer {
  StepInfo step;
  // What computes it in the other model.
  StepInfo other_step;
  // Between the two runs.
  double error = 0;
  // What the layer adds: the error against the baseline's node on the other model's inputs to it.
  double own_error = 0;
  // How far that error alone moves the baseline's outputs, as OutputDrift::worst_part_error.
  double output_error = 0;
};

struct ModelComparison {
  // The baseline is the first model, unless only that one is quantized.
  std::string baseline_path;
  std::string other_path;
  // The one that moves the outputs most comes first.
  std::vector<ComparedLayer> layers;
  // The baseline's float nodes that have no counterpart. Their error counts for the next layer.
  int unmatched_count = 0;
  // Of the baseline.
  std::vector<OutputDrift> outputs;
  // False if a tolerance was given, and an output's relative error is past it.
  bool agrees = true;
};

// The files need share no names: layers are paired by their values. Errors name their file.
absl::StatusOr<ModelComparison> CompareModels(const ProfiledModel& first,
                                              const ProfiledModel& second,
                                              std::optional<double> tolerance);

}  // namespace strop
