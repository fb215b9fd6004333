#include "runtime/tuning/tune_model.h"

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/core/thread_team.h"

namespace strop {
namespace {

// The part of the budget that is kept for timing whole runs, and how long that is worth doing.
constexpr double kShareForWholeRuns = 0.2;
constexpr double kEnoughSecondsOfWholeRuns = 1.5;
constexpr int kMostWholeRounds = 12;
constexpr int kFewestWholeRounds = 3;

// Each executor's fastest run. They alternate, and run twice per turn, since the first run of a
// turn finds the other's data in the cache.
absl::StatusOr<std::array<double, 2>> TimeInTurns(const std::array<Executor*, 2>& executors,
                                                  TuningClock& clock, double deadline) {
  std::array<double, 2> best;
  best.fill(std::numeric_limits<double>::infinity());
  const double enough = clock.Now() + kEnoughSecondsOfWholeRuns;
  for (int round = 1; round <= kMostWholeRounds; ++round) {
    for (size_t i = 0; i < executors.size(); ++i) {
      // oneDNN's threads, left spinning by one plan, would slow the other's workers.
      StopTeam();
      executors[i]->ResetVariables();
      for (int run = 0; run < 2 && (run == 0 || clock.Now() <= deadline); ++run) {
        const double start = clock.Now();
        STROP_RETURN_IF_ERROR(executors[i]->Run());
        best[i] = std::min(best[i], clock.Now() - start);
      }
    }
    if (clock.Now() > (round < kFewestWholeRounds ? deadline : std::min(deadline, enough))) break;
  }
  return best;
}

absl::StatusOr<int> CountChangedNodes(const DryRun& untuned, const LoweringOptions& options,
                                      int threads) {
  int changed = 0;
  for (const PlannedStage& stage : untuned.stages()) {
    STROP_ASSIGN_OR_RETURN(const Schedule before, ChooseKernels(stage.example.graph, {}, threads));
    STROP_ASSIGN_OR_RETURN(const Schedule after,
                           ChooseKernels(stage.example.graph, options, threads));
    for (size_t i = 0; i < before.choices.size(); ++i) {
      changed += before.choices[i].kernel != after.choices[i].kernel ||
                 before.choices[i].placement != after.choices[i].placement;
    }
  }
  return changed;
}

LoweringOptions OptionsWith(TuningResults results, TuningResults known, size_t weight_traffic) {
  results.merge(known);
  return {.measured =
              std::make_shared<TunedChoices>(std::move(results), PlaceOfWeights(weight_traffic))};
}

}  // namespace

absl::StatusOr<TuningOutcome> TuneModel(const SampleCall& call, const TuningRequest& request,
                                        TuningClock& clock) {
  const double deadline = clock.Now() + request.budget_seconds;
  STROP_ASSIGN_OR_RETURN(DryRun untuned, DryRun::Of(call));
  const size_t traffic = WeightTraffic(*call.model);
  Tuner tuner(traffic, clock);
  for (const PlannedStage& stage : untuned.stages()) {
    STROP_RETURN_IF_ERROR(tuner.AddGraph(stage.example.graph, call.threads));
  }
  TuningOutcome outcome;
  absl::Status reported;
  const auto report = [&](const TuningProgress& progress) {
    if (request.report) reported = request.report(progress);
    if (!reported.ok()) tuner.Stop();
  };
  outcome.results =
      tuner.Run(deadline - kShareForWholeRuns * request.budget_seconds, request.known, report);
  STROP_RETURN_IF_ERROR(reported);
  outcome.options = OptionsWith(outcome.results, request.known, traffic);
  outcome.problem_count = tuner.problem_count();
  outcome.tuned_count = tuner.tuned_count();
  STROP_ASSIGN_OR_RETURN(outcome.changed_count,
                         CountChangedNodes(untuned, outcome.options, call.threads));

  std::optional<DryRun> tuned;
  if (outcome.changed_count > 0) {
    STROP_ASSIGN_OR_RETURN(tuned, DryRun::Of(call, outcome.options));
  }
  STROP_ASSIGN_OR_RETURN(
      const auto seconds,
      TimeInTurns({&untuned.executor(), &(tuned ? *tuned : untuned).executor()}, clock, deadline));
  outcome.untuned_seconds = tuned ? seconds[0] : std::ranges::min(seconds);
  outcome.tuned_seconds = std::ranges::min(seconds);
  if (tuned && seconds[1] > seconds[0]) {
    for (auto& [key, times] : outcome.results) {
      std::erase_if(times, [](const KernelTime& time) { return !time.is_default; });
    }
    outcome.options = OptionsWith(outcome.results, request.known, traffic);
    STROP_ASSIGN_OR_RETURN(outcome.changed_count,
                           CountChangedNodes(untuned, outcome.options, call.threads));
  }
  outcome.stages = std::move(untuned).TakeStages();
  return outcome;
}

}  // namespace strop
