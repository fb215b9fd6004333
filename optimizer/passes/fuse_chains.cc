// Elementwise fusion: operators that feed each other become one node, which reads and writes memory
// once.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/math/chain.h"

namespace strop {
namespace {

// Merges elementwise nodes, given in running order, into one Chain over their outside inputs.
class ChainJoiner {
 public:
  explicit ChainJoiner(const std::vector<Node*>& nodes) {
    std::vector<Chain> parts;
    const auto add_input = [&](Value* input) {
      if (input != nullptr && std::ranges::count(nodes, input->producer) == 0 &&
          std::ranges::count(inputs_, input) == 0) {
        inputs_.push_back(input);
      }
    };
    for (const Node* node : nodes) {
      for (const ChainStep& step : parts.emplace_back(Chain::Of(*node).value()).steps) {
        for (const int operand : {step.a, step.b}) add_input(node->input(operand));
      }
      // An input that no step reads still broadcasts the result.
      if (node->Is(op::kElementwiseChain)) std::ranges::for_each(node->inputs, add_input);
    }
    results_.assign(inputs_.begin(), inputs_.end());
    for (size_t i = 0; i < nodes.size(); ++i) Append(*nodes[i], parts[i]);
  }

  bool Fits() const {
    return inputs_.size() <= Chain::kMostInputs && chain_.steps.size() <= Chain::kMostSteps;
  }
  const std::vector<Value*>& inputs() const { return inputs_; }
  const Chain& chain() const { return chain_; }

 private:
  void Append(const Node& node, const Chain& part) {
    const auto first_step = static_cast<int>(results_.size());
    const auto renumber = [&](int operand) {
      const Value* input = node.input(operand);
      return input != nullptr
                 ? static_cast<int>(std::ranges::find(results_, input) - results_.begin())
                 : first_step + operand - static_cast<int>(node.inputs.size());
    };
    for (ChainStep step : part.steps) {
      step.a = renumber(step.a);
      step.b = renumber(step.b);
      chain_.steps.push_back(step);
      results_.push_back(nullptr);
    }
    results_.back() = node.output();
  }

  std::vector<Value*> inputs_;
  // By operand number in the chain: the graph's value for it, or null for an inner step of a node.
  std::vector<const Value*> results_;
  Chain chain_;
};

// Why the elementwise producer of `input` cannot be fused with `members`; empty if it can.
absl::string_view ObstacleToJoining(const Value& input, std::vector<Node*> members) {
  const auto is_member = [&](const Node* node) { return std::ranges::count(members, node) > 0; };
  if (input.output_uses > 0 || !std::ranges::all_of(input.readers, is_member)) {
    return "is also needed elsewhere";
  }
  // A fused producer would be recomputed for every element that it is broadcast to.
  if (!ProvablySameShape(&input, members.back()->output())) return "may be smaller than the result";
  members.insert(members.begin(), input.producer);
  return ChainJoiner(members).Fits() ? "" : "would make the chain too long";
}

// A producer that can be fused with `members`. If there is none, `reason` may say why.
Node* NextMember(const std::vector<Node*>& members, std::string& reason) {
  for (const Node* member : members) {
    for (const Value* input : member->inputs) {
      Node* producer = input != nullptr ? input->producer : nullptr;
      if (producer == nullptr || std::ranges::count(members, producer) > 0 || !Chain::Of(*producer))
        continue;
      const absl::string_view obstacle = ObstacleToJoining(*input, members);
      if (obstacle.empty()) return producer;
      reason = absl::StrCat(Quoted(input->name), " ", obstacle);
    }
  }
  return nullptr;
}

// g(f(x, y), z) = ElementwiseChain(x, y, z)
void FuseChain(Node& node, Patch& patch) {
  if (!Chain::Of(node)) return;
  // Each new member is read only by those after it, so this is a running order.
  std::vector<Node*> members = {&node};
  std::string reason;
  while (Node* earlier = NextMember(members, reason)) members.insert(members.begin(), earlier);
  if (members.size() == 1) return patch.Decline(reason);
  for (Node* member : members) {
    if (member != &node) patch.Consume(member);
  }
  const ChainJoiner joined(members);
  patch.Replace(patch.Add(op::kElementwiseChain, joined.inputs(), joined.chain()));
}

}  // namespace

Pass FuseElementwisePass() {
  return {"fuse-elementwise", "elementwise operators joined into chains", {FuseChain}};
}

}  // namespace strop
