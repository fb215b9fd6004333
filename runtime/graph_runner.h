#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/plan.h"
#include "schema/support/stopwatch.h"

namespace strop {

// Stands between a run and its kernels, to time or check them.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // Before the steps of each plan that a run goes through. `slots` is valid until the last of them.
  virtual void EnterPlan(const std::shared_ptr<const Plan>& plan,
                         absl::Span<void* const> slots) = 0;
  // In place of the step's kernel, and also if it has none to run.
  virtual absl::Status RunStep(size_t index, const KernelCall& call) = 0;
};

struct RunContext {
  int threads = 1;
  const std::atomic<bool>* cancelled = nullptr;
  StepObserver* observer = nullptr;
  double most_seconds = 0;
  // Runs only if there is a limit.
  std::optional<Stopwatch> clock;
};

// Memory in which the caller would like an output.
struct OutputTarget {
  void* data = nullptr;
  size_t capacity = 0;
};

// One session's side of running a graph: the arenas, and the kernels' state for recent plans.
class GraphRunner {
 public:
  // The planner must outlive the runner.
  explicit GraphRunner(const Planner& planner);
  ~GraphRunner();
  GraphRunner(GraphRunner&&) noexcept;

  // The plan of the first stage. Needs the inputs' sizes only.
  absl::StatusOr<const Plan*> Prepare(absl::Span<const TensorRef> inputs, int threads);

  // The results stay valid until the next call. They lie in an arena, in a constant, in an input,
  // or in a target: one is used where a kernel can write to it directly.
  absl::StatusOr<absl::Span<const TensorRef>> Run(absl::Span<const TensorRef> inputs,
                                                  const RunContext& context,
                                                  absl::Span<const OutputTarget> targets = {});

  // Of its arenas, and of what its plans hold alone.
  uint64_t held_bytes() const;

  // The plans of the latest run, in order, and with those of the subgraphs that it entered.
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
