// Attention fusion:
// MatMul(Softmax(masked(scaled(MatMul(q, kT)))), v) = Attention(q, k, v, mask)
//
// The fused node treats NaN, infinities and huge scores as the separate nodes would.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "optimizer/passes/attention_masks.h"
#include "optimizer/passes/attention_reshapes.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// How many nodes may lead from q and k to the softmax: a scale, a softcap, and masks between two
// reshapes.
constexpr int kMostScoreSteps = 9;

// The matched nodes that compute the softmax's input.
struct Scores {
  // In running order, starting with MatMul(q, kT).
  std::vector<Node*> nodes;
  double scale = 1;
  // As in AttentionParams, once the scores have gone through a Tanh.
  std::optional<double> softcap;
  // A Mul or Div by one number that is known only at run time.
  const Node* late_scaling = nullptr;
  // In the order in which they apply.
  std::vector<ScoreMask> masks;
  // What the first mask applies to.
  const Value* masked = nullptr;
  bool is_reshaped = false;
  bool is_reshaped_after_masks = false;
};

bool IsBareMatMul(const Node* node) {
  return node != nullptr && node->Is(op::kMatMul) && node->inputs.size() == 2 &&
         !node->params.Get<Activation>() && node->input(0)->rank() >= 2 &&
         node->input(1)->rank() >= 2;
}

std::optional<Scores> ScoresBehind(const Value* value, int steps_left);

std::optional<Scores> ScaledScores(Node& node, int steps_left) {
  for (const auto& [unused, earlier, factor] : OperandsOf(node.output(), node.op->id)) {
    if (!factor->dims() || ElementCount(*factor->dims()) != 1) continue;
    std::optional<Scores> scores = ScoresBehind(earlier, steps_left);
    if (!scores || !scores->masks.empty() || factor->rank() > earlier->rank()) continue;
    if (const std::optional<double> scalar = ScalarOf(factor)) {
      // Merge no factor into one above 1: that could hide an overflow that the model has.
      if (std::abs(scores->softcap.value_or(scores->scale)) > 1) continue;
      const double multiplier = node.Is(op::kDiv) ? 1 / *scalar : *scalar;
      scores->scale *= multiplier;
      if (scores->softcap) *scores->softcap *= multiplier;
    } else if (scores->softcap || scores->is_reshaped ||
               std::exchange(scores->late_scaling, &node) != nullptr) {
      continue;
    }
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> MaskedScores(Node& node, int steps_left) {
  const bool chooses = node.Is(op::kWhere);
  for (const int side : {0, 1}) {
    const int first = chooses ? 1 : 0;
    Value* other = node.input(first + 1 - side);
    if (chooses && !ScalarOf(other)) continue;
    if (std::optional<Scores> scores = ScoresBehind(node.input(first + side), steps_left)) {
      if (scores->is_reshaped_after_masks) continue;
      if (scores->masks.empty()) scores->masked = node.input(first + side);
      scores->masks.push_back({other, chooses ? node.input(0) : nullptr, side == 0});
      return scores;
    }
  }
  return std::nullopt;
}

// The reshape must leave a row for each query.
std::optional<Scores> ReshapedScores(Node& node, int steps_left) {
  std::optional<Scores> scores = ScoresBehind(node.input(0), steps_left);
  if (!scores || node.output()->rank() < 2 ||
      node.output()->type.shape->back() != scores->nodes.front()->output()->type.shape->back()) {
    return std::nullopt;
  }
  scores->is_reshaped = true;
  scores->is_reshaped_after_masks = !scores->masks.empty();
  return scores;
}

std::optional<Scores> ScoresBehind(const Value* value, int steps_left) {
  Node* node = value->producer;
  if (node == nullptr || steps_left == 0) return std::nullopt;
  std::optional<Scores> scores;
  // A constant matrix is a dense layer's weights, not keys, and is faster prepacked for a GEMM.
  if (IsBareMatMul(node) && !(node->input(1)->constant && node->input(1)->rank() == 2)) {
    scores.emplace();
  } else if (node->Is(op::kMul) || node->Is(op::kDiv)) {
    scores = ScaledScores(*node, steps_left - 1);
  } else if (node->Is(op::kAdd) || node->Is(op::kWhere)) {
    scores = MaskedScores(*node, steps_left - 1);
  } else if (node->Is(op::kTanh)) {
    scores = ScoresBehind(node->input(0), steps_left - 1);
    if (!scores || !scores->masks.empty() || std::exchange(scores->softcap, 1)) return std::nullopt;
  } else if (node->op->reshapes) {
    scores = ReshapedScores(*node, steps_left - 1);
  }
  if (scores) scores->nodes.push_back(node);
  return scores;
}

// Strips a constant factor from q or k, and multiplies `scale` by it. A factor above 1 stays, since
// moving it to the other operand could overflow.
Value* Unscaled(Value* value, double& scale, Patch& patch) {
  const std::optional<Dims> order = PermutationBehind(value);
  const Value* scaled = order ? value->producer->input(0) : value;
  const bool divides = ProducedBy(scaled, op::kDiv) != nullptr;
  const std::optional<WithScalar> scaling =
      WithScalarOperand(scaled, divides ? op::kDiv : op::kMul);
  if (!scaling) return value;
  const double factor = divides ? 1 / scaling->scalar : scaling->scalar;
  if (std::abs(factor) > 1 || !std::isnormal(static_cast<float>(scale * factor))) return value;
  scale *= factor;
  return order ? patch.Transpose(scaling->operand, *order) : scaling->operand;
}

// The p of Where(IsNaN(p), 0, p), with which PyTorch clears the rows that attend to nothing.
Value* Unguarded(Value* value) {
  const Node* where = ProducedBy(value, op::kWhere);
  const Node* test = where != nullptr ? ProducedBy(where->input(0), op::kIsNaN) : nullptr;
  const bool guards = test != nullptr && test->input(0) == where->input(2) &&
                      ScalarOf(where->input(1)) == 0 && value->rank() == where->input(2)->rank();
  return guards ? where->input(2) : value;
}

// Matches Where(flag per query, p, 0) or Where(flag per query, 0, p), and returns the input index
// of p. 0 if there is no match.
int GatedInput(const Node* where) {
  if (where == nullptr || where->input(0)->rank() < 0) return 0;
  const Shape& flags = *where->input(0)->type.shape;
  if (!flags.empty() && flags.back() != 1) return 0;
  for (const int side : {1, 2}) {
    const Value* zero = where->input(3 - side);
    if (ScalarOf(zero) == 0 && zero->rank() <= where->input(side)->rank()) return side;
  }
  return 0;
}

// Whether the value is a power of a tensor's dimension, such as sqrt(head size).
bool IsPowerOfSize(const Value* value) {
  const Node* node = value->producer;
  const auto passes_size_on = [&] {
    return node->op->reshapes || node->op->picks_elements || node->Is(op::kCast) ||
           node->Is(op::kSqrt) || node->Is(op::kReciprocal) ||
           (node->Is(op::kPow) && ScalarOf(node->input(1)));
  };
  while (node != nullptr && passes_size_on()) node = node->input(0)->producer;
  return node != nullptr && node->Is(op::kShape);
}

// A causal mask goes into the parameters, and others become inputs.
std::optional<JoinedMasks> TakeMasks(const Scores& scores, AttentionParams& params, Patch& patch) {
  if (scores.masks.size() == 1) {
    const ScoreMask& mask = scores.masks.front();
    if (const auto score = CausalScore(mask, *scores.masked->type.shape)) {
      params.causal = true;
      (mask.condition != nullptr ? params.causal_fill : params.causal_bias) = score;
      return JoinedMasks();
    }
  }
  return JoinMasks(scores.masks, patch);
}

void FuseAttention(Node& node, Patch& patch) {
  if (!IsBareMatMul(&node) || !MakesFloat32(node)) return;
  Value* weights = Unguarded(node.input(0));
  const bool guarded = weights != node.input(0);
  Node* gate = guarded ? nullptr : ProducedBy(weights, op::kWhere);
  const int gated = GatedInput(gate);
  if (gated != 0) weights = gate->input(gated);
  Node* last_reshape = weights->producer;
  if (gated != 0 || (last_reshape != nullptr && !last_reshape->op->reshapes))
    last_reshape = nullptr;
  if (last_reshape != nullptr) weights = last_reshape->input(0);
  Node* softmax = ProducedBy(weights, op::kSoftmax);
  if (softmax == nullptr) return;
  const std::optional<Scores> scores = ScoresBehind(softmax->input(0), kMostScoreSteps);
  if (!scores || weights->rank() < 0) return;
  if (WrapAxis(softmax->params.Get<SoftmaxParams>().axis, weights->rank()) != weights->rank() - 1) {
    return patch.Decline("its softmax does not run along the keys");
  }
  const auto scale = static_cast<float>(scores->scale);
  if (!std::isnormal(scale) || scale < 0)
    return patch.Decline("its scale is not a positive number");
  AttentionParams params{.scale = scale, .clears_nan = guarded};
  if (scores->softcap) {
    params.softcap = static_cast<float>(*scores->softcap);
    if (!std::isnormal(*params.softcap) || *params.softcap < 0) {
      return patch.Decline("its softcap is not a positive number");
    }
  }
  const std::optional<JoinedMasks> masks = TakeMasks(*scores, params, patch);
  if (!masks) return patch.Decline("it adds more than two masks");

  const Node& gemm = *scores->nodes.front();
  double query_scale = 1;
  Value* q = Unscaled(gemm.input(0), query_scale, patch);
  Value* k = Unscaled(gemm.input(1), query_scale, patch);
  if (query_scale != 1) params.query_scale = static_cast<float>(query_scale);
  if (const Node* late = scores->late_scaling) {
    const bool scores_first = std::ranges::count(scores->nodes, late->input(0)->producer) > 0;
    Value* factor = late->input(scores_first ? 1 : 0);
    // The run-time factor moves from the scores to q. If it is infinite, that can turn a score of
    // -inf into NaN. The row is NaN either way, unless a Where mask replaces other scores.
    if (std::ranges::any_of(scores->masks, &ScoreMask::condition) && !IsPowerOfSize(factor)) {
      return patch.Decline("it has a Where, and a scale that is known only at run time");
    }
    q = patch.Add(late->op->id, {q, factor});
  }
  Value* attends = gated != 0 ? gate->input(0) : nullptr;
  if (gated == 2) attends = patch.Add(op::kNot, {attends});

  Value* v = node.input(1);
  std::optional<RegroupedRows> regrouped;
  if (scores->is_reshaped || last_reshape != nullptr) {
    const Value* masked = scores->masked != nullptr ? scores->masked : gemm.output();
    // With as many weights as products, no mask has stretched the scores.
    if (gated == 0 && ProvablySameShape(gemm.output(), node.input(0))) {
      regrouped = RegroupRows({q, k, v}, *gemm.output(), *masked, scores->masks, patch);
    }
    if (!regrouped) return patch.Decline("its reshapes do not only regroup heads and queries");
    std::tie(q, k, v) = std::tuple_cat(regrouped->operands);
  }

  for (Node* step : scores->nodes) patch.Consume(step);
  patch.Consume(softmax);
  if (last_reshape != nullptr) patch.Consume(last_reshape);
  if (gated != 0) patch.Consume(gate);
  if (guarded)
    patch.Consume({node.input(0)->producer, node.input(0)->producer->input(0)->producer});
  k = patch.Transpose(k, LastTwoSwapped(k->rank()));
  Value* y = patch.Add(op::kAttention,
                       {q, k, v, masks->mask, masks->second_mask, masks->keeps, attends}, params);
  patch.Replace(
      regrouped ? patch.Add(op::kReshape, {y, regrouped->output_shape}, {.allowzero = true}) : y);
}

}  // namespace

Pass FuseAttentionPass() { return {"fuse-attention", "attentions made one node", {FuseAttention}}; }

}  // namespace strop
