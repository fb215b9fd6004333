#include "optimizer/advisor/advisor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "optimizer/advisor/checkers.h"

namespace strop {
namespace {

struct Checker {
  const char* rule;
  Findings (*check)(const Evidence& evidence);
};

constexpr std::array kCheckers = {
    Checker{"unfused-batch-norm", CheckBatchNorms},
    Checker{"layout", CheckLayouts},
    Checker{"fallback", CheckFallbacks},
    Checker{"quantization", CheckFloatIslands},
    Checker{"dynamic-shape", CheckDynamicShapes},
    Checker{"untuned", CheckTuning},
    Checker{"precision", CheckPrecision},
    Checker{"threads", CheckThreads},
};

}  // namespace

std::vector<Finding> Advise(const Evidence& evidence) {
  Findings findings;
  for (const Checker& checker : kCheckers) {
    for (Finding& finding : checker.check(evidence)) {
      finding.rule = checker.rule;
      std::ranges::stable_sort(finding.nodes, std::greater(),
                               [&](int node) { return evidence.nodes[node].seconds; });
      findings.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(!finding.action.empty(), finding.seconds);
  });
  return findings;
}

}  // namespace strop
