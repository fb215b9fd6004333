// What one run passes down to each stage and subgraph.
#pragma once

#include <atomic>
#include <optional>

#include "kernels/core/kernel.h"
#include "runtime/buffer.h"
#include "schema/support/stopwatch.h"

namespace strop {

class BoundPlan;

// A hook around each kernel call, for profiling or checking.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // Called for each binding, but for the time that compiling takes.
  virtual void CountBinding(double /*seconds*/) {}
  // Called before the steps of each plan that a run goes through.
  virtual void EnterPlan(const BoundPlan& plan) = 0;
  // Called instead of BoundPlan::RunStep, even if the step has no work.
  virtual absl::Status RunStep(size_t index, const KernelCall& call) = 0;
};

struct RunContext {
  int threads = 1;
  const std::atomic<bool>* cancelled = nullptr;
  StepObserver* observer = nullptr;
  double most_seconds = 0;
  // Started only if there is a time limit, `most_seconds`.
  std::optional<Stopwatch> clock;
  // Set after a loop's first iteration: a plan then serves however far the sizes grow.
  bool keeps_plans = false;
};

// Where the caller wants an output. A kernel writes there directly if it can.
struct OutputTarget {
  // Either memory of a fixed size, or a buffer that may grow.
  void* data = nullptr;
  size_t capacity = 0;
  Buffer* buffer = nullptr;
};

}  // namespace strop
