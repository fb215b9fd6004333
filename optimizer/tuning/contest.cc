#include "optimizer/tuning/contest.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/tuning/answer.h"
#include "schema/ops/op_def.h"
#include "schema/os/processor.h"
#include "schema/support/log.h"

namespace strop {
namespace {

// The cost model is not wrong by this much.
constexpr double kHopelessEstimate = 3;
constexpr int kFewestRounds = 3;
// The best of this many is seldom a disturbed one.
constexpr int kMostRounds = 16;

// Who is this much slower than the leader leaves the race.
double CutOffAfter(int rounds) { return rounds < kMostRounds / 2 ? 1.5 : 1.15; }

}  // namespace

double TuningClock::Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double TuningClock::Time(const Choice& /*choice*/, absl::FunctionRef<void()> run) {
  const double start = Now();
  run();
  return Now() - start;
}

std::vector<Choice> ListContenders(const TuningTask& task) {
  const ThreadScope threads(task.threads);
  std::vector<Choice> contenders;
  for (const Placement& placement : NativePlacements(task.plain)) {
    Choice choice = InLayout(task.plain, placement);
    for (const KernelDef& kernel : KernelsFor(task.plain.op->name)) {
      if (kernel.backend == Backend::kReference && &kernel != task.default_kernel) continue;
      if (!ReadsInputLayout(kernel, choice.problem)) continue;
      const absl::StatusOr<double> seconds = kernel.Estimate(choice.problem);
      if (!seconds.ok()) continue;
      choice.kernel = &kernel;
      choice.seconds = *seconds;
      const bool is_default = &kernel == task.default_kernel && placement == task.default_placement;
      contenders.insert(is_default ? contenders.begin() : contenders.end(), choice);
    }
  }
  if (contenders.empty()) return contenders;
  const double limit = kHopelessEstimate * contenders.front().seconds;
  std::erase_if(contenders, [&](const Choice& choice) { return choice.seconds > limit; });
  return contenders;
}

Contest::Contest(size_t weight_traffic, TuningClock& clock)
    : weight_traffic_(weight_traffic), weights_(PlaceOfWeights(weight_traffic)), clock_(clock) {}

void Contest::ReserveScratch(size_t size) {
  if (scratch_ != nullptr && size <= scratch_bytes_) return;
  scratch_ = AllocateAligned(size);
  scratch_bytes_ = size;
  std::fill_n(scratch_.get(), size, std::byte{});
}

void Contest::Evict(size_t size) {
  // Not zeros: untouched pages would all be the same one.
  if (ballast_.size() < size) ballast_.resize(size, 1);
  ReadThrough(ballast_.data(), size);
}

std::vector<Contest::Entrant> Contest::Admit(const Problem& plain,
                                             const std::vector<Choice>& contenders,
                                             double deadline) {
  absl::StatusOr<KnownAnswer> answer = KnownAnswer::For(plain);
  if (!answer.ok()) return {};
  std::vector<std::pair<Placement, std::shared_ptr<TrialMemory>>> memories;
  std::vector<Entrant> entrants;
  for (const Choice& choice : contenders) {
    if (clock_.Now() > deadline) return {};
    auto memory = std::ranges::find_if(
        memories, [&](const auto& known) { return known.first == choice.placement; });
    if (memory == memories.end()) {
      memory = memories.emplace(memory, choice.placement,
                                std::make_shared<TrialMemory>(choice.problem, answer->inputs()));
    }
    absl::StatusOr<Trial> trial = Trial::Prepare(choice, memory->second);
    if (trial.ok()) ReserveScratch(trial->scratch_bytes());
    const absl::StatusOr<Tensor> output =
        trial.ok() ? trial->Compute(scratch_.get()) : trial.status();
    if (output.ok() && answer->Accepts(*output)) {
      entrants.push_back({*std::move(trial), std::numeric_limits<double>::infinity()});
      continue;
    }
    Warn(absl::StrCat("the tuner leaves out ", choice.kernel->Name(), " for ",
                      TuningKey::Of(choice.problem, weights_).problem, ": ",
                      output.ok() ? "it differs from the reference" : output.status().message()));
    if (entrants.empty()) break;
  }
  return entrants;
}

void Contest::RunRound(std::vector<Entrant>& entrants, int round) {
  const CacheSizes& caches = ProcessorCaches();
  if (weights_ == WeightPlace::kMemory) Evict(std::min(weight_traffic_, 2 * caches.shared_bytes));
  for (size_t turn = 0; turn < entrants.size(); ++turn) {
    // No place in the order is always the same entrant's.
    Entrant& entrant = entrants[(turn + round) % entrants.size()];
    if (!entrant.is_racing) continue;
    const Trial& trial = entrant.trial;
    const auto run = [&] { trial.Run(scratch_.get()); };
    // The other entrants may have pushed the weights further out than the model would.
    if (weights_ != WeightPlace::kMemory) run();
    if (weights_ == WeightPlace::kSharedCache) {
      Evict(std::min(weight_traffic_, 2 * caches.core_bytes * ThreadCount()));
    }
    if (weights_ != WeightPlace::kCoreCache) trial.WarmActivations(scratch_.get());
    entrant.best_seconds = std::min(entrant.best_seconds, clock_.Time(trial.choice(), run));
  }
}

TuningResults Contest::Hold(const TuningTask& task, const std::vector<Choice>& contenders,
                            double deadline) {
  const ThreadScope threads(task.threads);
  const OneDnnTeamScope team(std::ranges::any_of(
      contenders, [](const Choice& choice) { return choice.kernel->backend == Backend::kOneDnn; }));
  std::vector<Entrant> entrants = Admit(task.plain, contenders, deadline);
  if (entrants.empty()) return {};
  const FloatModeScope mode(FlushingFloatMode());
  for (int round = 1; round <= kMostRounds; ++round) {
    if (clock_.Now() > deadline) {
      if (round <= kFewestRounds) return {};
      break;
    }
    RunRound(entrants, round);
    if (round < kFewestRounds) continue;
    const double leader =
        std::ranges::min_element(entrants, {}, &Entrant::best_seconds)->best_seconds;
    // The cost model's pick stays, so that one disturbed spell cannot displace it.
    for (Entrant& entrant : absl::MakeSpan(entrants).subspan(1)) {
      entrant.is_racing &= entrant.best_seconds <= leader * CutOffAfter(round);
    }
    if (std::ranges::count(entrants, true, &Entrant::is_racing) == 1) break;
  }

  TuningResults results;
  for (const Placement& placement : NativePlacements(task.plain)) {
    auto& times = results[TuningKey::Of(InLayout(task.plain, placement).problem, weights_)];
    for (const Entrant& entrant : entrants) {
      const Choice& choice = entrant.trial.choice();
      if (choice.placement != placement) continue;
      times.push_back(
          {choice.kernel->Name(), entrant.best_seconds, choice.kernel == task.default_kernel});
    }
  }
  return results;
}

}  // namespace strop
