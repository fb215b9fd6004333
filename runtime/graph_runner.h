// The interpreter loop: runs the steps of a graph's plans in their arenas.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/plan.h"
#include "schema/support/stopwatch.h"

namespace strop {

// A hook around each kernel call, for profiling or checking.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // Called before the steps of each plan that a run goes through. `slots` holds the address of each
  // slot, and is valid until the plan's last step.
  virtual void EnterPlan(const std::shared_ptr<const Plan>& plan,
                         absl::Span<void* const> slots) = 0;
  // Called instead of the step's kernel, even if the step has none to run.
  virtual absl::Status RunStep(size_t index, const KernelCall& call) = 0;
};

struct RunContext {
  int threads = 1;
  const std::atomic<bool>* cancelled = nullptr;
  StepObserver* observer = nullptr;
  double most_seconds = 0;
  // Started only if there is a time limit, `most_seconds`.
  std::optional<Stopwatch> clock;
};

// A caller's buffer for an output, which a kernel writes directly where it can.
struct OutputTarget {
  void* data = nullptr;
  size_t capacity = 0;
};

// One session's mutable state for running a graph: the arenas, and the kernels' state for recent
// plans.
class GraphRunner {
 public:
  // The planner must outlive the runner.
  explicit GraphRunner(const Planner& planner);
  ~GraphRunner();
  GraphRunner(GraphRunner&&) noexcept;

  // The plan of the first stage. Needs the inputs' sizes only.
  absl::StatusOr<const Plan*> Prepare(absl::Span<const TensorRef> inputs, int threads);

  // The results stay valid until the next call. Each may point into an arena, a constant, an input
  // or its target, so the caller must copy those that missed their targets.
  absl::StatusOr<absl::Span<const TensorRef>> Run(absl::Span<const TensorRef> inputs,
                                                  const RunContext& context,
                                                  absl::Span<const OutputTarget> targets = {});

  // The bytes of its arenas, and of the constants that were folded for its plans alone.
  uint64_t held_bytes() const;

  // Appends the plans of the latest run in order, including those of the subgraphs that it entered.
  void ListPlans(std::vector<const Plan*>& plans) const;

 private:
  class Frame;
  struct Stage;

  absl::StatusOr<Frame*> FrameFor(size_t stage, const Planner& planner,
                                  absl::Span<const TensorRef> inputs, int threads);

  const Planner* planner_;
  std::vector<Stage> stages_;
  size_t stages_used_ = 0;
};

}  // namespace strop
