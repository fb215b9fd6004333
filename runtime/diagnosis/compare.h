// Finds where two runs of a model part, and what makes them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/diagnosis/profiled_model.h"

namespace strop {

struct ComparedValue {
  // In the source model.
  std::string name;
  // What computed it; nothing for an output of the model.
  std::optional<StepInfo> step;
  Dims dims;
  Dims expected_dims;
  // Both are infinite if the shapes differ, or only one side has a NaN or an infinity somewhere.
  double largest_difference = 0;
  // The same, as a share of the expected tensor's range.
  double error = 0;
  // The error that is left when every earlier value is as expected: what its own node adds.
  double own_error = 0;
  // An output of indices, labels or booleans, for which no difference is a small one.
  bool is_exact = false;
};

struct Culprit {
  enum class Kind : uint8_t {
    kRewrite,
    kKernel,
    // The layouts or the arena.
    kPlan,
    // Tile groups, or Concat and Split in place.
    kMerging,
    kPrecision,
    // Even the model as it is in the file, on the reference, differs from what was expected.
    kBaseline
  };

  Kind kind = Kind::kBaseline;
  // The pass or kernel, and the node that it worked on. Empty where there is none.
  std::string name;
  std::string node;
  // No node's own error is past the tolerance: later nodes amplify this one's, or add to it.
  bool is_amplified = false;
  // It is part of the run that the profiled model was compared with.
  bool is_in_other_run = false;
};

struct Comparison {
  // For each value's own error, and for each output's whole error.
  double tolerance = 0;
  double output_tolerance = 0;
  // In running order, and then the outputs.
  std::vector<ComparedValue> values;
  // Both are set if the runs disagree.
  std::optional<size_t> first_difference;
  std::optional<Culprit> culprit;
  // Of the outputs that are past their tolerance, the one with the largest error.
  std::optional<size_t> worst_output;
  // The first node of the profiled model's run that gives a NaN, expected or not.
  std::optional<StepInfo> first_nan;
  // Expected tensors for which that run had no value.
  std::vector<std::string> unmatched;
};

// Runs disagree if a value's own error or an output's whole error is past its tolerance. The
// defaults suit the types that the model computes in, and exact outputs must be equal. A tolerance
// that is given holds for the whole error of every value.
absl::StatusOr<Comparison> CompareWithSettings(const ProfiledModel& profiled,
                                               const Settings& baseline,
                                               std::optional<double> tolerance);

// Each tensor is named "output_N", or as a value is. Characters other than letters and digits all
// count as one, since file names cannot hold some of them.
absl::StatusOr<Comparison> CompareWithTensors(const ProfiledModel& profiled,
                                              const std::map<std::string, Tensor>& expected,
                                              std::optional<double> tolerance);

}  // namespace strop
