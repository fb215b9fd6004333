#include "optimizer/lowering/workload.h"

#include <algorithm>

#include "kernels/core/cost.h"
#include "optimizer/lowering/placement.h"
#include "schema/ops/trees.h"

namespace strop {

Workload Workload::Of(const Problem& problem, const Target& target) {
  if (problem.op->reshapes) return {};
  // Its work is scalar, and hundreds of times slower than as many operations on vectors.
  if (problem.Is(op::kTreeEnsemble)) {
    return {ScalarSeconds(problem.Operations() * kInstructionsPerTreeStep, target)};
  }
  return {UsualSeconds(problem, Backend::kSimd, target),
          IsConvOrGemm(problem) ? problem.Operations() : 0};
}

Workload Workload::Of(const Graph& graph, const Target& target) {
  Workload sum;
  for (const Node& node : graph.nodes()) sum.Add(Of(Problem::Of(node), target));
  return sum;
}

// Workers spin for a while after each run, which would waste more than they gain on a small model
// that runs frame after frame.
int Workload::ThreadsWorthUsing(int threads) const {
  constexpr double kLeastSecondsForThreads = 150e-6;
  return seconds >= kLeastSecondsForThreads ? threads : 1;
}

bool Workload::IsNear(const Workload& other) const {
  // Up to about this much, no choice of kernels saves the time that choosing again takes.
  constexpr double kNegligibleOperations = 1e6;
  const auto [least, most] = std::minmax(operations, other.operations);
  return most <= kNearFactor * (least + kNegligibleOperations);
}

}  // namespace strop
