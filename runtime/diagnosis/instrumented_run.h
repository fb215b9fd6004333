// One run of a model, with every value on show, and with only some of its rewrites or kernels.
#pragma once

#include <functional>
#include <map>
#include <memory>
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
  // If set, no other value is shown or searched for NaN, which makes a run nearly as fast as usual.
  const std::set<ValueKey>* only = nullptr;
  // Random operators draw the same numbers in every run.
  bool seeds_noise = false;
  // Runs tile groups, and Concat and Split in place, as an app's run does. Only outputs are shown.
  bool merges_steps = false;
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

// Sees each value once, in running order, and then the outputs. It returns false to stop, and may
// add the value's correction.
using ValueWatch = std::function<bool(const ObservedValue&)>;

// A model that is loaded and compiled once, for many runs. The profiled model must outlive it.
class InstrumentedModel {
 public:
  // Reads the experiment's settings, `rewrites`, `seeds_noise` and `merges_steps`. Run() reads the
  // rest, and must get the same `merges_steps`.
  static absl::StatusOr<InstrumentedModel> Load(const ProfiledModel& profiled,
                                                const Experiment& experiment);
  absl::StatusOr<RunRecord> Run(const Experiment& experiment, const ValueWatch& watch) const;

 private:
  const ProfiledModel* profiled_ = nullptr;
  int threads_ = 1;
  Lineage lineage_;
  std::vector<RewriteRecord> rewrites_;
  std::shared_ptr<const CompiledModel> model_;
};

absl::StatusOr<RunRecord> RunInstrumented(const ProfiledModel& profiled,
                                          const Experiment& experiment, const ValueWatch& watch);

// With its axes in the order of a Transpose by `permutation`, which may be empty.
Tensor Transposed(const Tensor& tensor, const Dims& permutation);

}  // namespace strop
