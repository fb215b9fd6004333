#include "runtime/diagnosis/recorder.h"

namespace strop {
namespace {

// A trace of this many still opens at once.
constexpr size_t kMostKeptCalls = 100'000;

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

void Recorder::EnterPlan(const BoundPlan& plan) {
  Seen& seen = seen_[plan.plan().get()];
  if (seen.plan == nullptr) {
    seen = {plan.plan(), static_cast<int>(call_counts_.size())};
    plans_.push_back(plan.Snapshot());
    call_counts_.resize(call_counts_.size() + seen.plan->program.steps.size());
    run_.node_seconds.resize(call_counts_.size());
  }
  first_node_ = seen.first_node;
  plan_ = &plan;
  step_start_ = clock_.Seconds();
}

// Each step starts where the one before it ended, so that no time goes uncounted.
absl::Status Recorder::RunStep(size_t index, const KernelCall& call) {
  const int node = first_node_ + static_cast<int>(index);
  ++call_counts_[node];
  const Program& program = plan_->plan()->program;
  const auto last = static_cast<int>(index);
  if (!plan_->HasWork(index) || program.EndOf(last) != last) return absl::OkStatus();
  absl::Status status = plan_->RunStep(index, call);
  const double seconds = clock_.Seconds() - step_start_;
  const int group = program.steps[index].group;
  if (group < 0) {
    AddCall(node, seconds);
    return status;
  }
  // The steps of a group take turns. They are shown as if each had run all its tiles at once.
  for (int step = program.groups[group].first; step <= last; ++step) {
    if (plan_->HasWork(step)) AddCall(first_node_ + step, seconds * plan_->ShareOfGroup(step));
  }
  return status;
}

void Recorder::AddCall(int node, double seconds) {
  run_.node_seconds[node] += static_cast<float>(seconds);
  if (calls_.size() < kMostKeptCalls) calls_.push_back({node, step_start_, step_start_ + seconds});
  step_start_ += seconds;
}

}  // namespace strop
