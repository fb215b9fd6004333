#include "optimizer/tuning/tuner.h"

#include <algorithm>

#include "optimizer/lowering/program.h"

namespace strop {
namespace {

void NoteTimes(const TuningResults& results, TuningProgress& progress) {
  const auto keep_faster = [](KernelTime& best, const KernelTime& time) {
    if (best.kernel.empty() || time.seconds < best.seconds) best = time;
  };
  for (const auto& [key, times] : results) {
    for (const KernelTime& time : times) {
      keep_faster(progress.fastest, time);
      if (time.is_default) keep_faster(progress.usual, time);
    }
  }
}

}  // namespace

absl::Status Tuner::AddGraph(const Graph& graph, int threads) {
  STROP_ASSIGN_OR_RETURN(const Schedule schedule, ChooseKernels(graph, {}, threads));
  auto next = schedule.choices.begin();
  for (const Node& node : graph.nodes()) {
    const Choice& choice = *next++;
    if (!choice.tunable) continue;
    const Problem plain = Problem::Of(node);
    const DistinctProblem fresh{{plain, schedule.target.threads, choice.kernel, choice.placement},
                                node.name};
    problems_.try_emplace(TuningKey::Of(plain, weights_, fresh.task.threads), fresh)
        .first->second.seconds += choice.seconds;
  }
  return absl::OkStatus();
}

TuningResults Tuner::Run(double deadline, const TuningResults& known,
                         const std::function<void(const TuningProgress&)>& report) {
  std::vector<const decltype(problems_)::value_type*> order;
  for (const auto& entry : problems_) order.push_back(&entry);
  std::ranges::stable_sort(order, {}, [&](const auto* entry) {
    return std::pair(known.contains(entry->first), -entry->second.seconds);
  });

  TuningResults results;
  tuned_count_ = 0;
  for (int i = 0; i < problem_count() && !stopped_ && clock_.Now() <= deadline; ++i) {
    const DistinctProblem& problem = order[i]->second;
    TuningResults found =
        benchmark_.Measure(problem.task, ListTuningCandidates(problem.task), deadline);
    if (found.empty()) continue;
    ++tuned_count_;
    TuningProgress progress{i + 1, problem_count(), problem.node};
    NoteTimes(found, progress);
    if (report) report(progress);
    results.merge(found);
  }
  return results;
}

}  // namespace strop
