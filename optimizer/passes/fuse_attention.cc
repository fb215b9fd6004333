// MatMul(Softmax(masked(scaled(MatMul(q, kT)))), v) = Attention(q, k, v, mask)
//
// Scores are taken to be finite, and far smaller than any number that hides a key.
#include <algorithm>
#include <cmath>

#include "optimizer/passes/attention_masks.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/activation.h"
#include "schema/ops/attention.h"
#include "schema/ops/shape_rules.h"
#include "schema/tensor/broadcast_size.h"

namespace strop {
namespace {

// Between the first product and the softmax. Exporters put up to three.
constexpr int kMostScoreSteps = 6;

struct Scores {
  // From the first product on.
  std::vector<Node*> nodes;
  double scale = 1;
  // A Mul or Div by one number that is known only at run time.
  const Node* late_scaling = nullptr;
  // In the order in which they apply.
  std::vector<ScoreMask> masks;
};

bool IsBareMatMul(const Node* node) {
  return node != nullptr && node->Is("MatMul") && node->inputs.size() == 2 &&
         !Activation::From(node->attrs) && node->input(0)->rank() >= 2 &&
         node->input(1)->rank() >= 2;
}

std::optional<Scores> ScoresBehind(const Value* value, int steps_left);

std::optional<Scores> ScaledScores(Node& node, int steps_left) {
  for (const auto& [unused, earlier, factor] : OperandsOf(node.output(), node.op->name)) {
    if (!factor->dims() || ElementCount(*factor->dims()) != 1) continue;
    std::optional<Scores> scores = ScoresBehind(earlier, steps_left);
    if (!scores || !scores->masks.empty() || factor->rank() > earlier->rank()) continue;
    if (const std::optional<double> scalar = ScalarOf(factor)) {
      scores->scale *= node.Is("Div") ? 1 / *scalar : *scalar;
    } else if (std::exchange(scores->late_scaling, &node) != nullptr) {
      continue;
    }
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> MaskedScores(Node& node, int steps_left) {
  const bool chooses = node.Is("Where");
  for (const int side : {0, 1}) {
    const int first = chooses ? 1 : 0;
    Value* other = node.input(first + 1 - side);
    if (chooses && !ScalarOf(other)) continue;
    if (std::optional<Scores> scores = ScoresBehind(node.input(first + side), steps_left)) {
      scores->masks.push_back({other, chooses ? node.input(0) : nullptr, side == 0});
      return scores;
    }
  }
  return std::nullopt;
}

std::optional<Scores> ScoresBehind(const Value* value, int steps_left) {
  Node* node = value->producer;
  if (node == nullptr || steps_left == 0) return std::nullopt;
  std::optional<Scores> scores;
  // Constant "keys" are the weights of a dense layer, which are better off packed.
  if (IsBareMatMul(node) && !(node->input(1)->constant && node->input(1)->rank() == 2)) {
    scores.emplace();
  } else if (node->Is("Mul") || node->Is("Div")) {
    scores = ScaledScores(*node, steps_left - 1);
  } else if (node->Is("Add") || node->Is("Where")) {
    scores = MaskedScores(*node, steps_left - 1);
  }
  if (scores) scores->nodes.push_back(node);
  return scores;
}

// The value without a positive constant factor, which goes into `scale`.
Value* Unscaled(Value* value, double& scale, Patch& patch) {
  const std::optional<Dims> order = PermutationBehind(value);
  const Value* scaled = order ? value->producer->input(0) : value;
  const bool divides = ProducedBy(scaled, "Div") != nullptr;
  const std::optional<WithScalar> scaling = WithScalarOperand(scaled, divides ? "Div" : "Mul");
  if (!scaling || !(scaling->scalar > 0)) return value;
  scale *= divides ? 1 / scaling->scalar : scaling->scalar;
  return order ? patch.Transpose(scaling->operand, *order) : scaling->operand;
}

// Attention's mask cannot add queries, as the Add before a Softmax can. Where it might, the query
// is repeated to match. A plan drops an Expand that turns out to change nothing.
Value* CoveringMask(Value* q, Value* mask, Patch& patch) {
  if (mask->rank() < 2) return q;
  const Dim& queries = (*q->type.shape)[q->rank() - 2];
  if (BroadcastSize(queries, (*mask->type.shape)[mask->rank() - 2]) == queries) return q;
  Value* rows = patch.Add("Shape", {mask}, {{"start", -2}, {"end", -1}});
  return patch.Add("Expand", {q, patch.Add("Concat", {rows, patch.Ints({1})}, {{"axis", 0}})});
}

// The p of Where(IsNaN(p), 0, p), with which PyTorch clears the rows that attend to nothing.
Value* Unguarded(Value* value) {
  const Node* where = ProducedBy(value, "Where");
  const Node* test = where != nullptr ? ProducedBy(where->input(0), "IsNaN") : nullptr;
  const bool guards = test != nullptr && test->input(0) == where->input(2) &&
                      ScalarOf(where->input(1)) == 0 && value->rank() == where->input(2)->rank();
  return guards ? where->input(2) : value;
}

void FuseAttention(Node& node, Patch& patch) {
  if (!IsBareMatMul(&node) || !MakesFloat32(node)) return;
  Value* weights = Unguarded(node.input(0));
  const bool guarded = weights != node.input(0);
  Node* softmax = ProducedBy(weights, "Softmax");
  if (softmax == nullptr) return;
  std::optional<Scores> scores = ScoresBehind(softmax->input(0), kMostScoreSteps);
  if (!scores) return;
  if (WrapAxis(softmax->attrs.Int("axis"), weights->rank()) != weights->rank() - 1) {
    return patch.Decline("its softmax does not run along the keys");
  }
  const Node& product = *scores->nodes.front();
  const Shape& shape = *product.output()->type.shape;
  const bool causal = scores->masks.size() == 1 && IsCausal(scores->masks.front(), shape);
  Value* mask = nullptr;
  if (!causal && !scores->masks.empty()) {
    mask = JoinMasks(scores->masks, patch);
    if (mask == nullptr) return patch.Decline("a Where fills in a score that may still count");
  }

  Value* q = Unscaled(product.input(0), scores->scale, patch);
  Value* k = Unscaled(product.input(1), scores->scale, patch);
  k = patch.Transpose(k, LastTwoSwapped(product.input(1)->rank()));
  const auto scale = static_cast<float>(scores->scale);
  if (!std::isnormal(scale) || scale < 0)
    return patch.Decline("its scale is not a positive number");
  if (const Node* late = scores->late_scaling) {
    const bool scores_first = std::ranges::count(scores->nodes, late->input(0)->producer) > 0;
    q = patch.Add(late->op->name, {q, late->input(scores_first ? 1 : 0)});
  }
  if (!patch.status().ok()) return patch.Decline(patch.status().message());
  if (mask != nullptr) q = CoveringMask(q, mask, patch);

  for (Node* step : scores->nodes) patch.Consume(step);
  patch.Consume(softmax);
  if (guarded)
    patch.Consume({node.input(0)->producer, node.input(0)->producer->input(0)->producer});
  patch.Replace(
      patch.Add("Attention", {q, k, node.input(1), mask},
                {{"scale", scale}, {"causal", causal ? 1 : 0}, {"clears_nan", guarded ? 1 : 0}}));
}

}  // namespace

Pass FuseAttentionPass() { return {"fuse-attention", "attentions made one node", {FuseAttention}}; }

}  // namespace strop
