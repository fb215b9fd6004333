#include "runtime/diagnosis/recorder.h"

namespace strop {
namespace {

// A trace of this many still opens at once.
constexpr size_t kMostKeptCalls = 100'000;

std::string ContentOf(const Plan& plan) {
  std::string content;
  for (const Dims& dims : plan.input_dims) absl::StrAppend(&content, ToString(dims), ",");
  for (const ControlStep& control : plan.controls)
    absl::StrAppend(&content, control.node.name, ",");
  for (const Step& step : plan.program.steps) {
    absl::StrAppend(&content, "|", step.name, step.def->Name(), ToString(step.result.dims));
  }
  return content;
}

}  // namespace

absl::StatusOr<TimedRun> Recorder::Time(Executor& executor) {
  run_ = {.node_seconds = std::vector<float>(call_counts_.size())};
  calls_.clear();
  executor.Observe(this);
  clock_ = {};
  const absl::Status status = executor.Run();
  run_.seconds = clock_.Seconds();
  executor.Observe(nullptr);
  STROP_RETURN_IF_ERROR(status);
  return std::move(run_);
}

int Recorder::FirstNodeOf(const std::shared_ptr<const Plan>& plan) {
  Seen& seen = seen_[plan.get()];
  if (!seen.plan.expired()) return seen.first_node;
  const auto [entry, is_new] =
      first_node_by_content_.try_emplace(ContentOf(*plan), static_cast<int>(call_counts_.size()));
  if (is_new) {
    plans_.push_back(plan);
    call_counts_.resize(call_counts_.size() + plan->program.steps.size());
    run_.node_seconds.resize(call_counts_.size());
  } else {
    run_.replanning_seconds += plan->planning_seconds;
  }
  seen = {plan, entry->second};
  return entry->second;
}

void Recorder::EnterPlan(const std::shared_ptr<const Plan>& plan,
                         absl::Span<void* const> /*slots*/) {
  first_node_ = FirstNodeOf(plan);
  program_ = &plan->program;
  step_start_ = clock_.Seconds();
}

// Each step starts where the one before it ended, so that no time goes uncounted.
absl::Status Recorder::RunStep(size_t index, const KernelCall& call) {
  const int node = first_node_ + static_cast<int>(index);
  ++call_counts_[node];
  const Kernel& kernel = program_->steps[index].kernel;
  if (!kernel.run) return absl::OkStatus();
  absl::Status status = kernel.run(call);
  const double end = clock_.Seconds();
  run_.node_seconds[node] += static_cast<float>(end - step_start_);
  if (calls_.size() < kMostKeptCalls) calls_.push_back({node, step_start_, end});
  step_start_ = end;
  return status;
}

}  // namespace strop
