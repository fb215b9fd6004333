#include "runtime/diagnosis/benchmarks.h"

#include <algorithm>
#include <array>

#include "kernels/core/parallel.h"
#include "kernels/machine_peaks.h"
#include "runtime/tuning/tune_model.h"
#include "schema/os/processor.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Inside the first, second and third cache of most CPUs, and beyond them.
constexpr std::array<size_t, 4> kWorkingSets = {16 << 10, 256 << 10, 4 << 20, 64 << 20};

// The two sides take turns, so that a change in the machine's speed meets both. A turn is long
// against the milliseconds for which the other side's workers go on spinning.
constexpr int kMostTurns = 7;
constexpr double kTurnSeconds = 0.04;
constexpr double kTrialSeconds = 2;

// Enough for the layers that matter most, which the tuner takes first.
constexpr double kTuningSeconds = 3;
// A gain that the tuner itself cannot tell from noise is not worth a trial.
constexpr double kLeastTuningGain = 1.03;

// Results from a cache, and new ones where it has none.
class LayeredChoices final : public MeasuredChoices {
 public:
  LayeredChoices(std::shared_ptr<const MeasuredChoices> first,
                 std::shared_ptr<const MeasuredChoices> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  std::vector<Choice> For(const Problem& plain, const Target& target) const override {
    std::vector<Choice> choices =
        first_ != nullptr ? first_->For(plain, target) : std::vector<Choice>();
    return choices.empty() ? second_->For(plain, target) : choices;
  }

 private:
  std::shared_ptr<const MeasuredChoices> first_;
  std::shared_ptr<const MeasuredChoices> second_;
};

absl::StatusOr<double> TimeOneTurn(Executor& executor) {
  std::vector<double> times;
  for (const Stopwatch turn; turn.Seconds() < kTurnSeconds || times.empty();) {
    const Stopwatch running;
    STROP_RETURN_IF_ERROR(executor.Run());
    times.push_back(running.Seconds());
  }
  return Median(std::move(times));
}

}  // namespace

double Median(std::vector<double> figures) {
  const auto middle = figures.begin() + std::ssize(figures) / 2;
  std::nth_element(figures.begin(), middle, figures.end());
  return figures.size() % 2 == 1 ? *middle
                                 : (*middle + *std::max_element(figures.begin(), middle)) / 2;
}

MachineLimits MeasureMachine(int threads, double most_bytes) {
  const ThreadScope scope(threads);
  MachineLimits machine{ProcessorName(), MeasureOperationsPerSecond()};
  for (const size_t bytes : kWorkingSets) {
    if (!machine.bandwidths.empty() && !MachineLimits::Bandwidth{bytes}.IsReachedBy(most_bytes))
      break;
    machine.bandwidths.push_back({bytes, MeasureBytesPerSecond(bytes)});
  }
  return machine;
}

std::optional<Settings> TuneBriefly(const ProfiledModel& profiled) {
  Settings settings = profiled.settings;
  const SampleCall call{.model = profiled.model->shared_definition(),
                        .precision = settings.precision,
                        .signature = profiled.signature,
                        .inputs = profiled.BorrowedInputs(),
                        .threads = settings.threads};
  TuningClock clock;
  const absl::StatusOr<TuningOutcome> outcome =
      TuneModel(call, {.budget_seconds = kTuningSeconds}, clock);
  if (!outcome.ok() || outcome->changed_count == 0 ||
      outcome->untuned_seconds < kLeastTuningGain * outcome->tuned_seconds) {
    return std::nullopt;
  }
  settings.lowering.measured =
      std::make_shared<LayeredChoices>(settings.lowering.measured, outcome->options.measured);
  return settings;
}

absl::StatusOr<double> RelativeTime(Executor& current, Executor& other) {
  std::vector<double> ratios;
  const Stopwatch trying;
  do {
    STROP_ASSIGN_OR_RETURN(const double before, TimeOneTurn(current));
    STROP_ASSIGN_OR_RETURN(const double after, TimeOneTurn(other));
    ratios.push_back(after / before);
  } while (ratios.size() < kMostTurns && trying.Seconds() < kTrialSeconds);
  return Median(std::move(ratios));
}

absl::StatusOr<double> RelativeTime(const ProfiledModel& profiled, Executor& current,
                                    const Settings& settings) {
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, profiled.Load(settings));
  STROP_ASSIGN_OR_RETURN(const auto other, profiled.Start(std::move(loaded.definition), settings));
  STROP_RETURN_IF_ERROR(other->Run());
  return RelativeTime(current, *other);
}

}  // namespace strop
