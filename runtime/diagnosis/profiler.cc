#include "runtime/diagnosis/profiler.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "kernels/core/cost.h"
#include "runtime/diagnosis/benchmarks.h"
#include "runtime/diagnosis/plan_graph.h"
#include "runtime/diagnosis/precision_trial.h"
#include "schema/os/process.h"

namespace strop {
namespace {

// As `strop bench` does, so that the two agree.
constexpr double kWarmUpSeconds = 0.1;
constexpr double kMeasureSeconds = 1;
constexpr int kFewestRuns = 3;

// The inputs, then the variables as a new session has them.
std::vector<Dims> ArgumentDims(const ProfiledModel& profiled) {
  std::vector<Dims> dims;
  dims.reserve(profiled.inputs.size());
  for (const TensorRef& input : profiled.inputs) dims.push_back(input.dims);
  const ModelDefinition& model = profiled.model->definition();
  for (const int variable : model.signatures[profiled.signature].variables_read) {
    dims.push_back(model.variables[variable].initial.dims());
  }
  return dims;
}

absl::StatusOr<OptimizedGraph> Reoptimize(const ProfiledModel& profiled, const Settings& settings) {
  LoadOptions options = profiled.LoadOptionsFor(settings);
  // A file that is optimized already would be skipped, and so give no reasons.
  options.optimize = false;
  STROP_ASSIGN_OR_RETURN(LoadedModel model, LoadBytes(profiled.record.bytes, options));
  OptimizedGraph result{std::move(model.definition.signatures[profiled.signature].graph)};
  STROP_ASSIGN_OR_RETURN(result.report, Optimize(result.graph, options.optimizer));
  return result;
}

double EstimatedSeconds(const Step& step, const Target& target) {
  if (!step.has_work) return 0;
  return step.def->Estimate(step.problem, target)
      .value_or(ReorderSeconds(step.problem.BytesMoved(), target));
}

// The model runs once only if later nodes depend on the inputs' values.
absl::StatusOr<PlanList> PlansOf(Executor& executor) {
  STROP_ASSIGN_OR_RETURN(PlanList plans, executor.ListPlans());
  if (plans.front()->graph->is_one_program()) return plans;
  Recorder recorder;
  // A run that fails has still shown some of the nodes.
  recorder.Time(executor).IgnoreError();
  return recorder.plans().empty() ? plans : recorder.plans();
}

int ThreadsUsedBy(const PlanList& plans) {
  int threads = 1;
  for (const auto& plan : plans) threads = std::max(threads, plan->program.target.threads);
  return threads;
}

absl::StatusOr<PlanOutline> Replan(const ProfiledModel& profiled, const Settings& settings) {
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, profiled.Load(settings));
  STROP_ASSIGN_OR_RETURN(const auto executor,
                         profiled.Start(std::move(loaded.definition), settings));
  STROP_ASSIGN_OR_RETURN(const PlanList plans, PlansOf(*executor));
  const Target target = HostTarget().WithThreads(ThreadsUsedBy(plans));
  PlanOutline outline;
  for (const auto& plan : plans) {
    for (const Step& step : plan->program.steps) {
      outline.seconds += EstimatedSeconds(step, target);
      outline.conversions += ConvertsLayout(step) ? 1 : 0;
    }
  }
  return outline;
}

Diagnosis Survey(const ProfiledModel& profiled, const PlanList& plans) {
  Evidence evidence{
      .settings = profiled.settings,
      .signature = &profiled.model->definition().signatures[profiled.signature],
      .input_dims = ArgumentDims(profiled),
      .nodes = WireNodes(plans),
      .threads_used = ThreadsUsedBy(plans),
      .usable_cpus = UsableCpuCount(),
      .reoptimize =
          [&profiled](const Settings& settings) { return Reoptimize(profiled, settings); },
      .replan = [&profiled](const Settings& settings) { return Replan(profiled, settings); }};
  return {plans, std::move(evidence), ArenaUse(plans)};
}

Diagnosis Concluded(Diagnosis diagnosis) {
  diagnosis.node_seconds = diagnosis.evidence.NodeSeconds();
  diagnosis.advice = Advise(diagnosis.evidence);
  return diagnosis;
}

double SecondsInNodes(const TimedRun& run) {
  return std::accumulate(run.node_seconds.begin(), run.node_seconds.end(), 0.0);
}

double MedianOver(const std::vector<TimedRun>& runs,
                  absl::FunctionRef<double(const TimedRun&)> figure) {
  std::vector<double> figures;
  for (const TimedRun& run : runs) figures.push_back(figure(run));
  return Median(std::move(figures));
}

// After a run, so that the caches are as cold as an app would have them.
absl::StatusOr<double> TimeBinding(Executor& executor) {
  Recorder recorder;
  std::vector<TimedRun> runs;
  for (int i = 0; i < kFewestRuns; ++i) {
    executor.ForgetSizes();
    STROP_ASSIGN_OR_RETURN(runs.emplace_back(), recorder.Time(executor));
  }
  return MedianOver(runs, [](const TimedRun& run) { return run.binding_seconds; });
}

std::vector<LoadPhase> LoadPhasesOf(const ProfiledModel& profiled, const PlanList& plans,
                                    const TimedRun& first_run) {
  double planning = 0;
  double preparing = 0;
  for (const auto& plan : plans) {
    planning += plan->planning_seconds - plan->program.packing_seconds;
    preparing += plan->program.packing_seconds;
  }
  return {{"read_ms", "read the file", profiled.record.reading_seconds},
          {"optimize_ms", "optimize", profiled.record.optimizing_seconds},
          {"plan_ms", "choose kernels and layouts", planning},
          {"prepare_ms", "compile kernels and pack weights", preparing},
          // The run's own time would count again the plans that it made.
          {"first_run_ms", "first run", SecondsInNodes(first_run)}};
}

}  // namespace

std::vector<OperatorTotal> Diagnosis::TotalsByOperator() const {
  std::map<std::string, OperatorTotal> by_op;
  for (const PlannedNode& node : evidence.nodes) {
    OperatorTotal& total = by_op[MainOp(*node.step)];
    ++total.count;
    total.seconds += node.seconds;
  }
  std::vector<OperatorTotal> totals;
  for (const auto& [op, total] : by_op) totals.push_back({op, total.count, total.seconds});
  std::ranges::stable_sort(totals, std::greater(), &OperatorTotal::seconds);
  return totals;
}

absl::StatusOr<Diagnosis> Examine(const ProfiledModel& profiled) {
  STROP_ASSIGN_OR_RETURN(const auto executor,
                         profiled.Start(profiled.model, profiled.settings.threads));
  STROP_ASSIGN_OR_RETURN(const PlanList plans, PlansOf(*executor));
  Diagnosis diagnosis = Survey(profiled, plans);
  const Target target = HostTarget().WithThreads(diagnosis.evidence.threads_used);
  for (PlannedNode& node : diagnosis.evidence.nodes)
    node.seconds = EstimatedSeconds(*node.step, target);
  return Concluded(std::move(diagnosis));
}

absl::StatusOr<Diagnosis> Profile(const ProfiledModel& profiled, int runs) {
  if (runs < 0 || runs > kMostProfiledRuns) {
    return Invalid("the number of runs, ", runs, ", is not between 0 and ", kMostProfiledRuns);
  }
  STROP_ASSIGN_OR_RETURN(const std::shared_ptr<Executor> executor,
                         profiled.Start(profiled.model, profiled.settings.threads));
  Recorder recorder;
  const Stopwatch warming;
  STROP_ASSIGN_OR_RETURN(const TimedRun first_run, recorder.Time(*executor));
  while (warming.Seconds() < kWarmUpSeconds)
    STROP_RETURN_IF_ERROR(recorder.Time(*executor).status());
  std::vector<int64_t> untimed_calls = recorder.call_counts();

  std::vector<TimedRun> timed;
  std::vector<TimedCall> fastest_calls;
  double fastest = 0;
  const Stopwatch measuring;
  while (runs > 0 ? std::ssize(timed) < runs
                  : timed.size() < kFewestRuns || (timed.size() < kMostProfiledRuns &&
                                                   measuring.Seconds() < kMeasureSeconds)) {
    STROP_ASSIGN_OR_RETURN(TimedRun run, recorder.Time(*executor));
    if (timed.empty() || run.seconds < fastest) {
      fastest = run.seconds;
      fastest_calls = recorder.calls();
    }
    timed.push_back(std::move(run));
  }

  Diagnosis diagnosis = Survey(profiled, recorder.plans());
  diagnosis.runs = static_cast<int>(timed.size());
  diagnosis.load = LoadPhasesOf(profiled, diagnosis.plans, first_run);
  STROP_ASSIGN_OR_RETURN(diagnosis.binding_seconds, TimeBinding(*executor));
  diagnosis.fastest_calls = std::move(fastest_calls);
  diagnosis.fastest_run_seconds = fastest;
  Evidence& evidence = diagnosis.evidence;
  untimed_calls.resize(evidence.nodes.size());
  double most_bytes = 0;
  for (size_t i = 0; i < evidence.nodes.size(); ++i) {
    PlannedNode& node = evidence.nodes[i];
    node.seconds = MedianOver(timed, [&](const TimedRun& run) {
      return i < run.node_seconds.size() ? run.node_seconds[i] : 0;
    });
    node.calls = static_cast<double>(recorder.call_counts()[i] - untimed_calls[i]) / diagnosis.runs;
    most_bytes = std::max(most_bytes, WorkOf(*node.step).bytes);
  }
  // Medians shut out interruptions, which a typical run still has somewhere.
  if (const double sum = evidence.NodeSeconds(); sum > 0) {
    const double scale = MedianOver(timed, SecondsInNodes) / sum;
    for (PlannedNode& node : evidence.nodes) node.seconds *= scale;
  }
  const double run_seconds = MedianOver(timed, [](const TimedRun& run) { return run.seconds; });
  evidence.profile = {
      run_seconds,
      MedianOver(timed, [](const TimedRun& run) { return run.binding_seconds; }),
      MeasureMachine(std::min(evidence.threads_used, evidence.usable_cpus), most_bytes),
      [&profiled, executor, run_seconds](const Settings& settings) -> std::optional<double> {
        const absl::StatusOr<double> ratio = RelativeTime(profiled, *executor, settings);
        return ratio.ok() ? std::optional(run_seconds * (1 - *ratio)) : std::nullopt;
      },
      [&profiled] { return TuneBriefly(profiled); },
      TypesWorthTrying(evidence),
      [&profiled, executor](DataType type) -> std::optional<PrecisionTrial> {
        absl::StatusOr<PrecisionTrial> trial = TryType(profiled, *executor, type);
        return trial.ok() ? std::optional(*std::move(trial)) : std::nullopt;
      }};
  return Concluded(std::move(diagnosis));
}

}  // namespace strop
