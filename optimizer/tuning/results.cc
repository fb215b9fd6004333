#include "optimizer/tuning/results.h"

#include <algorithm>

#include "kernels/core/parallel.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// The speedup that a kernel needs to displace the cost model's pick. Less may be noise.
constexpr double kClearlyFaster = 1.03;
// oneDNN needs a larger one, since its JIT compilation slows every start-up.
constexpr double kWorthStartingOneDnn = 1.1;

void PickFastest(const std::vector<KernelTime>& times, Choice& choice) {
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
    if (!ReadsInputLayout(*kernel, choice.problem) || !kernel->Estimate(choice.problem).ok()) {
      continue;
    }
    choice.kernel = kernel;
    // From wall-clock time to the cost model's unit, seconds of one core.
    choice.seconds = seconds * ThreadCount();
    choice.tuned = choice.tunable = true;
    return;
  }
}

}  // namespace

std::vector<Choice> TunedChoices::For(const Problem& plain) const {
  std::vector<Choice> choices;
  for (const Placement& placement : NativePlacements(plain)) {
    Choice choice = InLayout(plain, placement);
    const auto entry = results_.find(TuningKey::Of(choice.problem, weights_));
    if (entry == results_.end()) return {};
    PickFastest(entry->second, choice);
    if (choice.kernel != nullptr) choices.push_back(std::move(choice));
  }
  return choices;
}

}  // namespace strop
