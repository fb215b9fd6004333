// ONNX's operators for transformers. The optimizer fuses the attention that they decompose into.
#include "schema/formats/onnx/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();
constexpr int64_t kHeadAxis = 1;
constexpr int64_t kSequenceAxis = 2;

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// Repeats each head of keys or values for the group of query heads that shares it.
Value* ForEachQueryHead(Decomposer& builder, Value* x, Value* q) {
  if (x->rank() == 4 && q->rank() == 4 &&
      (*x->type.shape)[kHeadAxis] == (*q->type.shape)[kHeadAxis]) {
    return x;
  }
  Value* heads = builder.SizeOfAxis(q, kHeadAxis);
  Value* group = builder.Add(op::kDiv, {heads, builder.SizeOfAxis(x, kHeadAxis)});
  return builder.Add(op::kGather, {x, builder.Add(op::kDiv, {builder.Iota(heads), group})},
                     {.axis = kHeadAxis});
}

// The attention window: how many keys a query sees before and after its own position. A negative
// number sets no limit.
struct Reach {
  int64_t before;
  int64_t after;
};

// The position of the first query among the keys. If the node has key counts, the queries are the
// last of those keys.
Value* FirstQueryPlace(NodeImport& node, Value* queries) {
  Decomposer& builder = node.builder;
  if (Value* past = node.input(kPastKey)) return builder.SizeOfAxis(past, kSequenceAxis);
  Value* counts = node.input(kKeyCounts);
  if (counts == nullptr) return builder.Ints({0});
  return builder.Add(op::kSub, {builder.Unsqueeze(counts, {1, 2}), queries});
}

// bool [batch, 1, 1, keys]: whether a slot of the cache holds a key. Null if all do.
Value* WrittenKeys(NodeImport& node, Value* k) {
  Value* counts = node.input(kKeyCounts);
  if (counts == nullptr) return nullptr;
  Decomposer& builder = node.builder;
  return builder.Add(op::kLess, {builder.Iota(builder.SizeOfAxis(k, kSequenceAxis)),
                                 builder.Unsqueeze(counts, {1, 2, 3})});
}

// The mask and the attention window, as a bias to add to the scores. Null if there is neither.
Value* AttentionBias(NodeImport& node, Value* q, Value* k, Reach reach) {
  Decomposer& builder = node.builder;
  Value* bias = nullptr;
  const auto hide = [&](Value* visible) {
    bias = builder.Add(op::kWhere,
                       {visible, bias ? bias : builder.Like(q, 0), builder.Like(q, kHidden)});
  };
  Value* keys = builder.SizeOfAxis(k, kSequenceAxis);
  if (Value* mask = node.input(kMask)) {
    if (mask->type.element == DataType::kBool) {
      hide(mask);
    } else {
      bias = builder.Cast(mask, q->type.element);
    }
    // From this opset a mask may end early, and hides the keys after its end.
    constexpr int64_t kShortMaskOpset = 24;
    if (node.opset >= kShortMaskOpset && mask->rank() != 0) {
      Value* missing = builder.Add(op::kSub, {keys, builder.SizeOfAxis(bias, -1)});
      missing = builder.Add(op::kMax, {missing, builder.Ints({0})});
      bias = builder.Add(op::kPad, {bias, builder.Concat({builder.Ints({0}), missing}),
                                    builder.Like(q, kHidden), builder.Ints({-1})});
    }
  }
  const auto up_to = [&](int64_t distance) {
    Value* queries = builder.SizeOfAxis(q, kSequenceAxis);
    Value* last = builder.Add(op::kAdd, {FirstQueryPlace(node, queries), builder.Ints({distance})});
    return CausalMask(builder, queries, keys, last);
  };
  // A window longer than any tensor sets no limit either, and could overflow.
  const auto limits = [](int64_t distance) { return distance >= 0 && distance < kMaxTensorBytes; };
  if (limits(reach.after)) hide(up_to(reach.after));
  if (limits(reach.before)) hide(builder.Add(op::kNot, {up_to(-reach.before - 1)}));
  return bias;
}

// Zeroes the softmax weights of each query whose bias is -inf for every key. It tests the bias and
// not the scores, so that a NaN among the scores stays NaN.
Value* ZeroWithoutKeys(Decomposer& builder, Value* weights, Value* bias) {
  if (bias->rank() < 1) bias = builder.Add(op::kExpand, {bias, builder.Ints({1})});
  Value* largest = builder.Add(op::kReduceMax, {bias, builder.Ints({-1})});
  Value* sees_none = builder.Add(op::kEqual, {largest, builder.Like(bias, kHidden)});
  return builder.Add(op::kWhere, {sees_none, builder.Like(weights, 0), weights});
}

// An input as [batch, heads, sequence, size].
absl::StatusOr<Value*> InHeads(NodeImport& node, int input, absl::string_view heads_attribute) {
  Value* x = node.input(input);
  STROP_RETURN_IF_ERROR(CheckRank(x, absl::StrCat("input ", input), 3, 4));
  if (x->rank() == 4) return x;
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.CountOf(heads_attribute));
  return SplitHeads(node.builder, x, heads);
}

// Rotary embedding: rotates pairs along the last axis, which are neighbours if `interleaved`, and
// else half the axis apart.
Value* Rotated(Decomposer& builder, Value* x, Value* cos, Value* sin, bool interleaved) {
  const int64_t pair_axis = interleaved ? -1 : -2;
  Value* pairs = builder.Reshape(x, {0, 0, 0, interleaved ? -1 : 2, interleaved ? 2 : -1});
  Value* a = builder.Pick(pairs, pair_axis, 0);
  Value* b = builder.Pick(pairs, pair_axis, 1);
  const auto mix = [&](OpId op, Value* a_factor, Value* b_factor) {
    Value* sum = builder.Add(
        op, {builder.Add(op::kMul, {a, a_factor}), builder.Add(op::kMul, {b, b_factor})});
    return builder.Unsqueeze(sum, {pair_axis});
  };
  return builder.ReshapeLike(
      builder.Concat({mix(op::kSub, cos, sin), mix(op::kAdd, sin, cos)}, pair_axis), x);
}

}  // namespace

Value* SplitHeads(Decomposer& builder, Value* x, int64_t heads) {
  Value* size = builder.Add(op::kDiv, {builder.SizeOfAxis(x, -1), builder.Ints({heads})});
  Value* split =
      builder.ReshapeTo(x, {builder.Add(op::kShape, {x}, {.end = 2}), builder.Ints({heads}), size});
  return builder.Transpose(split, {0, 2, 1, 3});
}

Value* JoinHeads(Decomposer& builder, Value* x) {
  Value* rows = builder.Transpose(x, {0, 2, 1, 3});
  Value* width = builder.Add(op::kMul, {builder.SizeOfAxis(rows, 2), builder.SizeOfAxis(rows, 3)});
  return builder.ReshapeTo(rows, {builder.Add(op::kShape, {rows}, {.end = 2}), width});
}

Value* CausalMask(Decomposer& builder, Value* queries, Value* keys, Value* past) {
  Value* last = builder.Unsqueeze(builder.Add(op::kAdd, {builder.Iota(queries), past}), {-1});
  return builder.Add(op::kLessOrEqual, {builder.Iota(keys), last});
}

Value* AttentionScores(Decomposer& builder, Value* q, Value* k, std::optional<float> scale) {
  Value* factor = builder.Like(q, scale.value_or(1));
  if (!scale) {
    const Dim size = q->rank() > 0 ? q->type.shape->back() : Dim::Unknown();
    Value* root =
        builder.Add(op::kSqrt, {builder.Cast(builder.SizeOfAxis(q, -1), q->type.element)});
    factor = size.is_constant() ? builder.Like(q, 1 / std::sqrt(static_cast<double>(size.value())))
                                : builder.Add(op::kReciprocal, {root});
  }
  return builder.Add(op::kMul,
                     {builder.Add(op::kMatMul, {q, builder.Transpose(k, {0, 1, 3, 2})}), factor});
}

absl::Status ImportAttention(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t causal, node.TakeOr<int64_t>("is_causal", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t shown, node.TakeOr<int64_t>("qk_matmul_output_mode", 0));
  STROP_ASSIGN_OR_RETURN(const std::optional<float> scale, node.Take<float>("scale"));
  STROP_ASSIGN_OR_RETURN(const float cap, node.TakeOr<float>("softcap", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t before, node.TakeOr<int64_t>("left_window_size", -1));
  STROP_ASSIGN_OR_RETURN(const int64_t after, node.TakeOr<int64_t>("right_window_size", -1));
  if (std::min(before, after) < -1) return Invalid("a window size is below -1");
  if ((node.input(kPastKey) == nullptr) != (node.input(kPastValue) == nullptr)) {
    return Invalid("past_key and past_value must be given together");
  }
  STROP_ASSIGN_OR_RETURN(Value * q, InHeads(node, kQuery, "q_num_heads"));
  STROP_ASSIGN_OR_RETURN(Value * k, InHeads(node, kKey, "kv_num_heads"));
  STROP_ASSIGN_OR_RETURN(Value * v, InHeads(node, kValue, "kv_num_heads"));
  const auto present = [&](int past, Value* x) {
    return node.input(past) ? builder.Concat({node.input(past), x}, kSequenceAxis)
                            : builder.Add(op::kIdentity, {x});
  };
  k = present(kPastKey, k);
  v = present(kPastValue, v);

  const DataType stored = q->type.element;
  q = builder.Widened(q);
  const auto widened = [&](Value* x) {
    return ForEachQueryHead(builder, builder.Cast(x, q->type.element), q);
  };
  // The steps that qk_matmul_output_mode chooses from.
  std::array<Value*, 4> steps{AttentionScores(builder, q, widened(k), scale)};
  steps[1] = steps[0];
  if (cap > 0) {
    Value* limit = builder.Like(q, cap);
    steps[1] = builder.Add(
        op::kMul, {builder.Add(op::kTanh, {builder.Add(op::kDiv, {steps[0], limit})}), limit});
  }
  Value* bias = AttentionBias(node, q, k, {before, causal != 0 ? 0 : after});
  steps[2] = builder.Plus(steps[1], bias);
  // Up to release 1.21 ONNX added the bias first, and no opset tells which order a file means.
  const bool masked = bias != nullptr || node.input(kKeyCounts) != nullptr;
  const bool order_shows = shown == 1 ? cap > 0 || masked : shown == 2 && cap > 0 && masked;
  if (Value* written = WrittenKeys(node, k)) {
    // Unwritten slots of the cache may hold anything, so their scores are replaced.
    steps[2] = builder.Add(op::kWhere, {written, steps[2], builder.Like(q, kHidden)});
    bias = builder.Add(op::kWhere,
                       {written, bias ? bias : builder.Like(q, 0), builder.Like(q, kHidden)});
  }
  steps[3] = builder.Add(op::kSoftmax, {steps[2]}, {.axis = -1});
  // Only these can hide all keys from a query. Without them, every query sees the first key.
  if (bias != nullptr && (node.input(kMask) || node.input(kKeyCounts) || before >= 0)) {
    steps[3] = ZeroWithoutKeys(builder, steps[3], bias);
  }
  Value* y = builder.Cast(builder.Add(op::kMatMul, {steps[3], widened(v)}), stored);
  if (node.input(kQuery)->rank() == 3) y = JoinHeads(builder, y);
  node.outputs = {y, k, v, nullptr};
  if (shown < 0 || shown >= std::ssize(steps)) {
    node.output_refusal = Invalid("qk_matmul_output_mode is ", shown, ", not 0 to 3");
  } else if (order_shows) {
    node.output_refusal = Unsupported("qk_matmul_output_mode ", shown,
                                      " is not supported here, as releases of ONNX disagree on it");
  } else if (node.NamesOutput(3)) {
    node.outputs.back() = builder.Cast(steps[shown], stored);
  }
  return absl::OkStatus();
}

absl::Status ImportRotaryEmbedding(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t interleaved, node.TakeOr<int64_t>("interleaved", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t turned, node.TakeOr<int64_t>("rotary_embedding_dim", 0));
  if (turned < 0) return Invalid("rotary_embedding_dim is negative");
  STROP_ASSIGN_OR_RETURN(Value * x, InHeads(node, 0, "num_heads"));
  const auto per_position = [&](Value* table) {
    if (Value* positions = node.input(3)) table = builder.Add(op::kGather, {table, positions});
    return builder.Unsqueeze(table, {kHeadAxis});
  };
  Value* end = builder.Ints({turned});
  Value* y = Rotated(builder, turned == 0 ? x : builder.Slice(x, -1, builder.Ints({0}), end),
                     per_position(node.input(1)), per_position(node.input(2)), interleaved != 0);
  if (turned != 0)
    y = builder.Concat({y, builder.Slice(x, -1, end, builder.SizeOfAxis(x, -1))}, -1);
  return node.Yield(node.input(0)->rank() == 3 ? JoinHeads(builder, y) : y);
}

// Writes an update into a key-value cache, at a start position for each item of the batch.
absl::Status ImportTensorScatter(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const auto mode, node.TakeOr<std::string>("mode", "linear"));
  if (mode != "linear" && mode != "circular") {
    return Unsupported("mode is ", Quoted(mode), ", not one of linear, circular");
  }
  STROP_ASSIGN_OR_RETURN(const int64_t axis, node.TakeOr<int64_t>("axis", -2));
  return node.Yield(node.builder.Add(op::kTensorScatter,
                                     {node.input(0), node.input(1), node.input(2)},
                                     {.axis = axis, .circular = mode == "circular"}));
}

}  // namespace strop::onnx
