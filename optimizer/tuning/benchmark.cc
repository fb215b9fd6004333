#include "optimizer/tuning/benchmark.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/tuning/expected_output.h"
#include "schema/graph/op_def.h"
#include "schema/os/processor.h"
#include "schema/support/log.h"

namespace strop {
namespace {

// Kernels estimated at more than this many times the cost model's pick are not timed.
constexpr double kMostEstimateRatio = 3;
constexpr int kFewestRounds = 3;
// A kernel's time is its minimum over the rounds. This many almost always include a quiet one.
constexpr int kMostRounds = 16;

// A candidate whose time is more than this many times the fastest is not timed again.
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

std::vector<Choice> ListTuningCandidates(const TuningTask& task) {
  const ThreadScope threads(task.threads);
  const Target target = task.target();
  std::vector<Choice> choices;
  for (const Placement& placement : NativePlacements(task.plain, task.target())) {
    Choice choice = InLayout(task.plain, placement);
    for (const KernelDef& kernel : KernelsFor(task.plain.op->id)) {
      // oneDNN generates code for each new size, which no time at one size shows.
      const bool is_unfit = kernel.backend == Backend::kReference ||
                            (kernel.backend == Backend::kOneDnn && task.plain.is_dynamic());
      if (is_unfit && &kernel != task.default_kernel) continue;
      if (!ReadsInputLayout(kernel, choice.problem)) continue;
      const absl::StatusOr<double> seconds = kernel.Estimate(choice.problem, target);
      if (!seconds.ok()) continue;
      choice.kernel = &kernel;
      choice.seconds = *seconds;
      const bool is_default = &kernel == task.default_kernel && placement == task.default_placement;
      choices.insert(is_default ? choices.begin() : choices.end(), choice);
    }
  }
  if (choices.empty()) return choices;
  const double limit = kMostEstimateRatio * choices.front().seconds;
  std::erase_if(choices, [&](const Choice& choice) { return choice.seconds > limit; });
  return choices;
}

KernelBenchmark::KernelBenchmark(size_t weight_traffic, TuningClock& clock)
    : weight_traffic_(weight_traffic), weights_(PlaceOfWeights(weight_traffic)), clock_(clock) {}

void KernelBenchmark::ReserveScratch(size_t size) {
  if (scratch_ != nullptr && size <= scratch_bytes_) return;
  scratch_ = AllocateAligned(size);
  scratch_bytes_ = size;
  std::fill_n(scratch_.get(), size, std::byte{});
}

void KernelBenchmark::Evict(size_t size) {
  // Filled with ones: untouched pages would all map to the zero page, and evict nothing.
  if (eviction_buffer_.size() < size) eviction_buffer_.resize(size, 1);
  ReadThrough(eviction_buffer_.data(), size);
}

std::vector<KernelBenchmark::TimedCandidate> KernelBenchmark::PrepareAndVerify(
    const TuningTask& task, const std::vector<Choice>& choices, double deadline) {
  absl::StatusOr<ExpectedOutput> expectation = ExpectedOutput::For(task.plain);
  if (!expectation.ok()) return {};
  std::vector<std::pair<Placement, std::shared_ptr<OperandBuffers>>> memories;
  std::vector<TimedCandidate> candidates;
  for (const Choice& choice : choices) {
    if (clock_.Now() > deadline) return {};
    auto memory = std::ranges::find_if(
        memories, [&](const auto& known) { return known.first == choice.placement; });
    if (memory == memories.end()) {
      memory =
          memories.emplace(memory, choice.placement,
                           std::make_shared<OperandBuffers>(choice.problem, expectation->inputs()));
    }
    absl::StatusOr<CandidateRunner> runner =
        CandidateRunner::Prepare(choice, memory->second, task.target());
    if (runner.ok()) ReserveScratch(runner->scratch_bytes());
    const absl::StatusOr<Tensor> output =
        runner.ok() ? runner->Compute(scratch_.get()) : runner.status();
    if (output.ok() && expectation->Accepts(*output)) {
      candidates.push_back({*std::move(runner), std::numeric_limits<double>::infinity()});
      continue;
    }
    Warn(absl::StrCat("the tuner leaves out ", choice.kernel->Name(), " for ",
                      TuningKey::Of(choice.problem, weights_, task.threads).problem, ": ",
                      output.ok() ? "it differs from the reference" : output.status().message()));
    if (candidates.empty()) break;
  }
  return candidates;
}

void KernelBenchmark::RunRound(std::vector<TimedCandidate>& candidates, int round) {
  const CacheSizes& caches = HostTarget().caches;
  if (weights_ == WeightPlace::kMemory) Evict(std::min(weight_traffic_, 2 * caches.shared_bytes));
  for (size_t turn = 0; turn < candidates.size(); ++turn) {
    // The order rotates each round, so that no candidate always runs first.
    TimedCandidate& candidate = candidates[(turn + round) % candidates.size()];
    if (!candidate.is_active) continue;
    const CandidateRunner& runner = candidate.runner;
    const auto run = [&] { runner.Run(scratch_.get()); };
    // Warm up: other candidates may have evicted weights that would stay cached in the model.
    if (weights_ != WeightPlace::kMemory) run();
    if (weights_ == WeightPlace::kSharedCache) {
      Evict(std::min(weight_traffic_, 2 * caches.core_bytes * ThreadCount()));
    }
    if (weights_ != WeightPlace::kCoreCache) runner.WarmActivations(scratch_.get());
    candidate.best_seconds = std::min(candidate.best_seconds, clock_.Time(runner.choice(), run));
  }
}

TuningResults KernelBenchmark::Measure(const TuningTask& task, const std::vector<Choice>& choices,
                                       double deadline) {
  const ThreadScope threads(task.threads);
  const OpenMpTeamScope team(std::ranges::any_of(
      choices, [](const Choice& choice) { return choice.kernel->backend == Backend::kOneDnn; }));
  std::vector<TimedCandidate> candidates = PrepareAndVerify(task, choices, deadline);
  if (candidates.empty()) return {};
  const FloatModeScope mode(FlushingFloatMode());
  for (int round = 1; round <= kMostRounds; ++round) {
    if (clock_.Now() > deadline) {
      if (round <= kFewestRounds) return {};
      break;
    }
    RunRound(candidates, round);
    if (round < kFewestRounds) continue;
    const double fastest =
        std::ranges::min_element(candidates, {}, &TimedCandidate::best_seconds)->best_seconds;
    // Candidate 0, the cost model's pick, is never dropped, so a burst of noise cannot displace it.
    for (TimedCandidate& candidate : absl::MakeSpan(candidates).subspan(1)) {
      candidate.is_active &= candidate.best_seconds <= fastest * CutOffAfter(round);
    }
    if (std::ranges::count(candidates, true, &TimedCandidate::is_active) == 1) break;
  }

  TuningResults results;
  for (const Placement& placement : NativePlacements(task.plain, task.target())) {
    auto& times =
        results[TuningKey::Of(InLayout(task.plain, placement).problem, weights_, task.threads)];
    for (const TimedCandidate& candidate : candidates) {
      const Choice& choice = candidate.runner.choice();
      if (choice.placement != placement) continue;
      times.push_back(
          {choice.kernel->Name(), candidate.best_seconds, choice.kernel == task.default_kernel});
    }
  }
  return results;
}

}  // namespace strop
