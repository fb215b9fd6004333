// Advice on autotuning: nodes for which timing would pick faster kernels than the cost model did.
#include "optimizer/advisor/checkers.h"

namespace strop {

// Needs a profile: the cost model is often right, and only timing can tell when it is not.
Findings CheckTuning(const Evidence& evidence) {
  if (!evidence.profile || evidence.settings.lowering.has_preference()) return {};
  FlaggedNodes untuned(evidence);
  for (int node = 0; node < evidence.node_count(); ++node) {
    const Step& step = evidence.step(node);
    if (step.tunable && !step.tuned) untuned.Add(node, evidence.nodes[node].seconds);
  }
  // Tuning seldom halves a node's time, so do not try it unless that much would matter.
  if (!IsWorthSaying(evidence, untuned.seconds() / 2)) return {};
  const std::optional<Settings> tuned = evidence.profile->tune_briefly();
  if (!tuned) return {};
  Finding finding = untuned.ToFinding(
      "These nodes' kernels were picked by estimate, and a short trial of the tuner found faster "
      "ones.",
      absl::StrCat("Run `strop tune` with the same inputs and --threads ",
                   evidence.settings.threads, ", and load the model with its tuning cache."));
  finding.seconds = SavingOf(evidence, *tuned);
  return IsWorthSaying(evidence, finding.seconds) ? Findings{finding} : Findings();
}

}  // namespace strop
