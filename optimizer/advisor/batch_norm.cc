// Advice on batch norms that were not folded into weights, and so cost a pass over memory.
#include <algorithm>

#include "optimizer/advisor/checkers.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// One operator of a step. An ElementwiseChain step has several.
struct Arithmetic {
  int node = 0;
  // None for a fused activation.
  OpId op;
  // One operand is a constant with a number for each index of some axis.
  bool per_channel = false;
  bool has_constant = false;

  bool Multiplies() const { return op == op::kMul || op == op::kDiv; }
  bool Normalizes() const {
    return op == op::kBatchNormalization || op == op::kGroupNormalization ||
           op == op::kInstanceNormalization || op == op::kLayerNormalization ||
           op == op::kLpNormalization || op == op::kRMSNormalization;
  }
  bool Scales() const { return per_channel && Multiplies(); }
  bool Shifts() const { return per_channel && (op == op::kAdd || op == op::kSub); }
};

bool IsPerChannel(const Step& step, const Operand& operand) {
  const int64_t block = std::max(step.result.layout.block(), 1);
  return operand.constant && operand.count() > 1 && step.result.rank() > 1 &&
         std::ranges::any_of(step.result.dims, [&](int64_t size) {
           return CeilDivide(size, block) * block == operand.count();
         });
}

std::vector<Arithmetic> ArithmeticOf(const Evidence& evidence, int node) {
  const Step& step = evidence.step(node);
  const auto describe = [&](OpId op, std::initializer_list<int> inputs) {
    Arithmetic arithmetic{node, op};
    for (const int input : inputs) {
      if (!step.problem.has_input(input)) continue;
      arithmetic.per_channel |= IsPerChannel(step, step.problem.input(input));
      arithmetic.has_constant |= static_cast<bool>(step.problem.input(input).constant);
    }
    return arithmetic;
  };
  if (!step.problem.Is(op::kElementwiseChain)) {
    const OpDef* main = FindOp(MainOp(step));
    return {describe(main != nullptr ? OpId(main->id) : OpId(), {0, 1})};
  }
  std::vector<Arithmetic> parts;
  for (const ChainStep& part : step.problem.params.Get<Chain>().steps) {
    parts.push_back(describe(part.id(), {part.a, part.b}));
  }
  return parts;
}

// The producer of the node's first computed input, looking through views, transposes and layout
// conversions.
int ComputingProducer(const Evidence& evidence, int node) {
  do {
    const std::vector<int>& producers = evidence.nodes[node].producers;
    const auto found = std::ranges::find_if(producers, [](int p) { return p >= 0; });
    if (found == producers.end()) return PlannedNode::kNone;
    node = *found;
  } while (!evidence.step(node).has_work || Reorders(evidence.step(node)));
  return node;
}

// Walks back through the arithmetic that leads to one operator.
class ArithmeticTrail {
 public:
  ArithmeticTrail(const Evidence& evidence, std::vector<Arithmetic> parts)
      : evidence_(evidence), parts_(std::move(parts)) {}

  // Null once it has reached an input of the model.
  const Arithmetic* current() const { return parts_.empty() ? nullptr : &parts_.back(); }
  void StepBack() {
    const int node = parts_.back().node;
    parts_.pop_back();
    if (!parts_.empty()) return;
    const int producer = ComputingProducer(evidence_, node);
    if (producer >= 0) parts_ = ArithmeticOf(evidence_, producer);
  }

 private:
  const Evidence& evidence_;
  std::vector<Arithmetic> parts_;
};

// If the trail starts at a per-channel "x * scale + shift": the nodes of that, and of any
// per-channel arithmetic just before it.
std::set<int> DecomposedBatchNorm(ArithmeticTrail trail) {
  if (!trail.current()->Shifts()) return {};
  std::set<int> nodes;
  bool scales = false;
  for (; trail.current() != nullptr; trail.StepBack()) {
    const Arithmetic& part = *trail.current();
    if (part.Scales() || part.Shifts()) {
      scales |= part.Scales();
      nodes.insert(part.node);
      continue;
    }
    // Layer norm and the like also end in a scale and a shift, but after dividing by a computed
    // value.
    const bool normalizes = part.Normalizes() || (part.Multiplies() && !part.has_constant);
    return scales && !normalizes ? nodes : std::set<int>();
  }
  return {};  // It only normalizes a model input.
}

std::set<int> FindBatchNorms(const Evidence& evidence) {
  std::set<int> found;
  for (int node = 0; node < evidence.node_count(); ++node) {
    if (evidence.step(node).problem.Is(op::kBatchNormalization)) found.insert(node);
    for (auto parts = ArithmeticOf(evidence, node); !parts.empty(); parts.pop_back()) {
      found.merge(DecomposedBatchNorm({evidence, parts}));
    }
  }
  return found;
}

std::string WhyNotFolded(const Evidence& evidence, const Reoptimization& reoptimized, int node) {
  const Step& step = evidence.step(node);
  if (auto reason = reoptimized.WhyDeclined(step, {"fold-batch-norm", "fold-scale-and-bias"})) {
    return *std::move(reason);
  }
  if (!IsFloat(step.result.type)) return "it was quantized apart from the layer before it";
  const int producer = ComputingProducer(evidence, node);
  return producer >= 0 && IsConvOrGemm(evidence.step(producer))
             ? "the fold declined when the file was converted, and the source model shows why"
             : "it does not directly follow a convolution or matrix product";
}

}  // namespace

Findings CheckBatchNorms(const Evidence& evidence) {
  const std::set<int> nodes = FindBatchNorms(evidence);
  if (nodes.empty()) return {};
  const Reoptimization reoptimized(evidence);
  FlaggedNodes foldable(evidence);
  FlaggedNodes declined(evidence);
  for (const int node : nodes) {
    const std::vector<std::string>& sources = evidence.step(node).sources;
    const int absorbers = reoptimized.Count([&](const Node& other) {
      return other.op->has_epilogue() && std::ranges::count(other.sources, sources.front()) > 0;
    });
    const double seconds = evidence.nodes[node].seconds;
    if (absorbers > 0) {
      foldable.Add(node, seconds);
    } else if (nodes.contains(ComputingProducer(evidence, node))) {
      declined.Add(node, seconds);
    } else {
      declined.Add(node, seconds, WhyNotFolded(evidence, reoptimized, node));
    }
  }

  Findings findings;
  // Reported however little it costs, since the fix is free. Optimizing again has shown that it
  // works.
  if (!foldable.empty()) {
    findings.push_back(foldable.ToFinding(
        absl::StrCat("Batch norm could be folded into weights, but ", reoptimized.WhyMissed(), "."),
        reoptimized.Cure()));
  }
  if (IsWorthSaying(evidence, declined.seconds())) {
    findings.push_back(declined.ToFinding(
        absl::StrCat("Batch norm could not be folded into weights. ", declined.Reasons(), ".")));
  }
  return findings;
}

}  // namespace strop
