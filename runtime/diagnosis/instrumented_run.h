// One run of a model, with every value on show, and with only some of its rewrites or kernels.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/diagnosis/lineage.h"
#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// Whether it is an output of the model; then its position, or its index in Lineage::sources().
using ValueKey = std::pair<bool, int>;
using Expectations = std::map<ValueKey, Tensor>;

struct Experiment {
  Settings settings;
  // The optimizer stops after this many rewrites.
  std::optional<int> rewrites;
  // After this many calls of other kernels, the reference computes each step, in the same plan.
  std::optional<int64_t> kernel_calls;
  // Each value is overwritten by these once it has been shown, so that no error is passed on.
  const Expectations* corrections = nullptr;
};

// A value of the source model as one run computed it, or an output of the model.
struct ObservedValue {
  ValueKey key;
  std::string name;
  // Dense, and in the source model's order of axes.
  Tensor tensor;
  // Null for an output.
  const Step* step = nullptr;
  // An output of booleans, or of integers that do not stand for real numbers.
  bool is_exact = false;
};

struct RewriteRecord {
  std::string pass;
  // Empty for a pass over the whole graph.
  std::string node;
};

struct RunRecord {
  std::vector<RewriteRecord> rewrites;
  // The calls of kernels other than the reference's, and the latest that was allowed.
  int64_t kernel_calls = 0;
  std::optional<StepInfo> last_own_kernel;
  // The first step with a NaN in its output.
  std::optional<StepInfo> first_nan;
  // Some step gave 8- or 16-bit integers that stand for real numbers; some gave 16-bit floats.
  bool is_quantized = false;
  bool has_short_floats = false;
  // The boxes and scores that non-maximum suppression chooses among.
  std::set<ValueKey> detection_candidates;
};

// `watch` sees each value once, in running order, and then the outputs. It returns false to stop.
absl::StatusOr<RunRecord> RunInstrumented(const ProfiledModel& profiled,
                                          const Experiment& experiment,
                                          const std::function<bool(const ObservedValue&)>& watch);

}  // namespace strop
