#include "optimizer/tuning/results.h"

#include <algorithm>

#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/lowering/workload.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// The speedup that a kernel needs to displace the cost model's pick. Less may be noise.
constexpr double kClearlyFaster = 1.03;
// oneDNN needs a larger one, since its JIT compilation slows every start-up.
constexpr double kWorthStartingOneDnn = 1.1;

struct Measured {
  const std::vector<KernelTime>* times = nullptr;
  // The work at hand over the work that was timed.
  double scale = 1;
};

// The times of this problem or, if its sizes are dynamic, those at the nearest sizes.
Measured FindNearest(const TuningResults& results, const TuningKey& key) {
  if (const auto same = results.find(key); same != results.end()) return {&same->second};
  const auto [stem, operations] = key.SplitOffSize();
  Measured nearest;
  double least_factor = kNearFactor;
  for (auto entry = results.lower_bound(stem); entry != results.end(); ++entry) {
    const auto [other_stem, timed] = entry->first.SplitOffSize();
    if (other_stem != stem) break;
    const double factor = std::max(operations / timed, timed / operations);
    if (factor <= least_factor) {
      least_factor = factor;
      nearest = {&entry->second, operations / timed};
    }
  }
  return nearest;
}

void PickFastest(const Measured& measured, const Target& target, Choice& choice) {
  const std::vector<KernelTime>& times = *measured.times;
  std::vector<std::pair<double, const KernelDef*>> ranked;
  for (const KernelDef& kernel : KernelsFor(choice.problem.op->id)) {
    const auto time = std::ranges::find(times, kernel.Name(), &KernelTime::kernel);
    if (time == times.end()) continue;
    const double margin =
        kernel.backend == Backend::kOneDnn ? kWorthStartingOneDnn : kClearlyFaster;
    ranked.emplace_back(time->seconds * (time->is_default ? 1 : margin), &kernel);
  }
  std::ranges::sort(ranked);
  for (const auto& [seconds, kernel] : ranked) {
    if (!ReadsInputLayout(*kernel, choice.problem) ||
        !kernel->Estimate(choice.problem, target).ok()) {
      continue;
    }
    choice.kernel = kernel;
    // From wall-clock time to the cost model's unit, seconds of one core.
    choice.seconds = seconds * measured.scale * target.threads;
    choice.tuned = choice.tunable = true;
    return;
  }
}

}  // namespace

std::vector<Choice> TunedChoices::For(const Problem& plain, const Target& target) const {
  std::vector<Choice> choices;
  for (const Placement& placement : NativePlacements(plain, target)) {
    Choice choice = InLayout(plain, placement);
    const Measured measured =
        FindNearest(results_, TuningKey::Of(choice.problem, weights_, target.threads));
    if (measured.times == nullptr) return {};
    PickFastest(measured, target, choice);
    if (choice.kernel != nullptr) choices.push_back(std::move(choice));
  }
  return choices;
}

}  // namespace strop
