// Advice on float islands: the parts of a quantized graph that compute in float.
#include <algorithm>

#include "optimizer/advisor/checkers.h"
#include "schema/graph/op_def.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

bool Quantizes(const Step& step) { return step.problem.Is(op::kQuantizeLinear); }
bool Dequantizes(const Step& step) { return step.problem.Is(op::kDequantizeLinear); }

// The float nodes that follow a DequantizeLinear and lead to a QuantizeLinear, a convolution or a
// GEMM, with those conversions. Cheap float work just before the outputs does not count,
// and neither does that between dynamically quantized layers.
std::vector<int> FindIslandNodes(const Evidence& evidence) {
  std::vector<bool> dequantized(evidence.nodes.size());
  for (int node = 0; node < evidence.node_count(); ++node) {
    const auto passes_floats = [&](int producer) {
      return producer >= 0 && dequantized[producer] && IsFloat(evidence.step(producer).result.type);
    };
    if (ComputesOnIntegers(evidence.step(node))) continue;
    dequantized[node] = Dequantizes(evidence.step(node)) ||
                        std::ranges::any_of(evidence.nodes[node].producers, passes_floats);
  }
  std::vector<bool> inside(evidence.nodes.size());
  std::vector<int> nodes;
  for (int node = evidence.node_count(); node-- > 0;) {
    const Step& step = evidence.step(node);
    const bool feeds_island =
        IsFloat(step.result.type) &&
        std::ranges::any_of(evidence.nodes[node].readers, [&](int other) { return inside[other]; });
    inside[node] = dequantized[node] && (Quantizes(step) || IsConvOrGemm(step) || feeds_island);
    if (inside[node] && step.has_work) nodes.push_back(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::string WhyFloat(const Reoptimization& reoptimized, const Step& step) {
  if (auto reason = reoptimized.WhyDeclined(step, {"fuse-quantized", "keep-quantized"})) {
    return *std::move(reason);
  }
  if (IsConvOrGemm(step)) return "the file has its input, weights or output in float";
  return absl::StrCat("no integer form of ", MainOp(step), " fits it");
}

}  // namespace

Findings CheckFloatIslands(const Evidence& evidence) {
  if (!evidence.IsQuantized()) return {};
  const std::vector<int> nodes = FindIslandNodes(evidence);
  double seconds = 0;
  for (const int node : nodes) seconds += evidence.nodes[node].seconds;
  // On integers they would still take about half of their time.
  if (!IsWorthSaying(evidence, seconds / 2)) return {};

  const Reoptimization reoptimized(evidence);
  FlaggedNodes islands(evidence);
  for (const int node : nodes) {
    const Step& step = evidence.step(node);
    const bool computes = !Quantizes(step) && !Dequantizes(step) && !Reorders(step);
    islands.Add(node, evidence.nodes[node].seconds, computes ? WhyFloat(reoptimized, step) : "");
  }
  const auto quantize_steps =
      std::ranges::count_if(nodes, [&](int n) { return Quantizes(evidence.step(n)); });
  const Settings& settings = evidence.settings;
  if ((!settings.optimize || !settings.disabled_passes.empty()) &&
      reoptimized.Count([](const Node& node) { return node.Is(op::kQuantizeLinear); }) <
          quantize_steps) {
    Finding finding =
        islands.ToFinding(absl::StrCat("Quantized operators compute in float, because ",
                                       reoptimized.WhyMissed(), "."),
                          reoptimized.Cure());
    finding.seconds = SavingOf(evidence, reoptimized.settings());
    return IsWorthSaying(evidence, finding.seconds) ? Findings{finding} : Findings();
  }
  const std::string reasons = islands.Reasons();
  return {
      islands.ToFinding(absl::StrCat("Parts of this quantized model compute in float. ",
                                     reasons.empty() ? "They only change scales" : reasons, "."))};
}

}  // namespace strop
