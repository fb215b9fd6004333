// ONNX's operators for transformers.
#include "schema/formats/onnx/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <variant>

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

// The attention window: how many keys a query sees before and after its own position.
struct Reach {
  std::optional<int64_t> before;
  std::optional<int64_t> after;
};

// A negative size sets no limit. Nor does one longer than any tensor, which could overflow.
std::optional<int64_t> WindowLimit(int64_t size) {
  return size >= 0 && size < kMaxTensorBytes / 4 ? std::optional(size) : std::nullopt;
}

// The position of the first query among the keys. If the node has key counts, the queries are the
// last of those keys.
Value* FirstQueryPlace(NodeImport& node, Value* queries) {
  Decomposer& builder = node.builder;
  if (Value* past = node.input(kPastKey)) return builder.SizeOfAxis(past, kSequenceAxis);
  Value* counts = node.input(kKeyCounts);
  if (counts == nullptr) return builder.Ints({0});
  return builder.Add(op::kSub, {counts, queries});
}

// bool [batch, 1, 1, keys]: whether a slot of the cache holds a key. Null if all do.
Value* WrittenKeys(NodeImport& node, Value* k) {
  Value* counts = node.input(kKeyCounts);
  if (counts == nullptr) return nullptr;
  Decomposer& builder = node.builder;
  return builder.Add(op::kLess, {builder.Iota(builder.SizeOfAxis(k, kSequenceAxis)),
                                 builder.Unsqueeze(counts, {1, 2, 3})});
}

// The mask as a bias to add to the scores, of the type of q. Null if there is none.
Value* MaskAsBias(NodeImport& node, Value* q, Value* k) {
  Decomposer& builder = node.builder;
  Value* mask = node.input(kMask);
  if (mask == nullptr) return nullptr;
  Value* bias = mask->type.element == DataType::kBool
                    ? builder.Add(op::kWhere, {mask, builder.Like(q, 0), builder.Like(q, kHidden)})
                    : builder.Cast(mask, q->type.element);
  // From this opset a mask may end early, and hides the keys after its end.
  constexpr int64_t kShortMaskOpset = 24;
  if (node.opset < kShortMaskOpset || mask->rank() == 0) return bias;
  Value* missing =
      builder.Add(op::kSub, {builder.SizeOfAxis(k, kSequenceAxis), builder.SizeOfAxis(bias, -1)});
  missing = builder.Add(op::kMax, {missing, builder.Ints({0})});
  return builder.Add(op::kPad, {bias, builder.Concat({builder.Ints({0}), missing}),
                                builder.Like(q, kHidden), builder.Ints({-1})});
}

// The mask and the attention window, as a bias to add to the scores. Null if there is neither.
Value* AttentionBias(NodeImport& node, Value* q, Value* k, Reach reach) {
  Decomposer& builder = node.builder;
  Value* bias = MaskAsBias(node, q, k);
  const auto hide = [&](Value* visible) {
    bias = builder.Add(op::kWhere,
                       {visible, bias ? bias : builder.Like(q, 0), builder.Like(q, kHidden)});
  };
  Value* keys = builder.SizeOfAxis(k, kSequenceAxis);
  const auto up_to = [&](int64_t distance) {
    Value* queries = builder.SizeOfAxis(q, kSequenceAxis);
    Value* last = builder.Add(op::kAdd, {FirstQueryPlace(node, queries), builder.Ints({distance})});
    if (node.input(kKeyCounts)) last = builder.Unsqueeze(last, {1, 2});
    return CausalMask(builder, queries, keys, last);
  };
  if (reach.after) hide(up_to(*reach.after));
  if (reach.before) hide(builder.Add(op::kNot, {up_to(-*reach.before - 1)}));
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

struct AttentionOptions {
  std::optional<float> scale;
  float softcap;
  Reach reach;
};

Value* AttentionOutput(NodeImport& node, Value* q, Value* k, Value* v,
                       const AttentionOptions& options) {
  Decomposer& builder = node.builder;
  const auto& [before, after] = options.reach;
  Value* counts = node.input(kKeyCounts);
  AttentionParams params{.causal = after.has_value(),
                         .clears_hidden = node.input(kMask) != nullptr};
  if (options.softcap > 0) params.softcap = options.softcap;
  if (before) params.window = *before + after.value_or(0) + 1;
  // As in ONNX's definition, NaN in a later key then reaches the result. A window or a key count
  // is there to save work, and so leaves keys out.
  if (after && !before && counts == nullptr) params.causal_bias = kHidden;
  Value* first_places = nullptr;
  if ((before || after) && (node.input(kPastKey) || counts || after.value_or(0) > 0)) {
    first_places =
        builder.Add(op::kAdd, {FirstQueryPlace(node, builder.SizeOfAxis(q, kSequenceAxis)),
                               builder.Ints({after.value_or(0)})});
  }
  return AddAttention(builder,
                      {.q = q,
                       .k = k,
                       .v = v,
                       .mask = MaskAsBias(node, builder.Widened(q), k),
                       .key_counts = counts,
                       .first_places = first_places},
                      options.scale, params);
}

// The fourth output, which the fused operator never holds: the scores after one of their steps.
absl::StatusOr<Value*> ShownScores(NodeImport& node, Value* q, Value* k,
                                   const AttentionOptions& options, int64_t shown) {
  Decomposer& builder = node.builder;
  const float cap = options.softcap;
  const DataType stored = q->type.element;
  q = builder.Widened(q);
  std::array<Value*, 4> steps{AttentionScores(
      builder, q, ForEachQueryHead(builder, builder.Cast(k, q->type.element), q), options.scale)};
  if (shown < 0 || shown >= std::ssize(steps)) {
    return Invalid("qk_matmul_output_mode is ", shown, ", not 0 to 3");
  }
  steps[1] = steps[0];
  if (cap > 0) {
    Value* limit = builder.Like(q, cap);
    steps[1] = builder.Add(
        op::kMul, {builder.Add(op::kTanh, {builder.Add(op::kDiv, {steps[0], limit})}), limit});
  }
  Value* bias = AttentionBias(node, q, k, options.reach);
  steps[2] = builder.Plus(steps[1], bias);
  // Up to release 1.21 ONNX added the bias first, and no opset tells which order a file means.
  const bool masked = bias != nullptr || node.input(kKeyCounts) != nullptr;
  if (shown == 1 ? cap > 0 || masked : shown == 2 && cap > 0 && masked) {
    return Unsupported("qk_matmul_output_mode ", shown,
                       " is not supported here, as releases of ONNX disagree on it");
  }
  if (Value* written = WrittenKeys(node, k)) {
    // Unwritten slots of the cache may hold anything, so their scores are replaced.
    steps[2] = builder.Add(op::kWhere, {written, steps[2], builder.Like(q, kHidden)});
    bias = builder.Add(op::kWhere,
                       {written, bias ? bias : builder.Like(q, 0), builder.Like(q, kHidden)});
  }
  steps[3] = builder.Add(op::kSoftmax, {steps[2]}, {.axis = -1});
  if (bias != nullptr) steps[3] = ZeroWithoutKeys(builder, steps[3], bias);
  return builder.Cast(steps[shown], stored);
}

// 1 / sqrt(the size of a head): a number, or else a value.
std::variant<float, Value*> UsualScale(Decomposer& builder, Value* q) {
  const Dim size = q->rank() > 0 ? q->type.shape->back() : Dim::Unknown();
  if (size.is_constant())
    return static_cast<float>(1 / std::sqrt(static_cast<double>(size.value())));
  Value* root = builder.Add(op::kSqrt, {builder.Cast(builder.SizeOfAxis(q, -1), q->type.element)});
  return builder.Add(op::kReciprocal, {root});
}

}  // namespace

Value* UnflattenHeads(Decomposer& builder, Value* x, int64_t heads) {
  Value* size = builder.Add(op::kDiv, {builder.SizeOfAxis(x, -1), builder.Ints({heads})});
  return builder.ReshapeTo(x, {builder.SizesOfAxes(x, 0, 2), builder.Ints({heads}), size});
}

Value* SplitHeads(Decomposer& builder, Value* x, int64_t heads) {
  return builder.Transpose(UnflattenHeads(builder, x, heads), {0, 2, 1, 3});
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
  const std::variant<float, Value*> chosen = scale ? *scale : UsualScale(builder, q);
  const float* number = std::get_if<float>(&chosen);
  Value* factor = number != nullptr ? builder.Like(q, *number) : std::get<Value*>(chosen);
  return builder.Add(op::kMul,
                     {builder.Add(op::kMatMul, {q, builder.Transpose(k, {0, 1, 3, 2})}), factor});
}

Value* AddAttention(Decomposer& builder, const AttentionOperands& in, std::optional<float> scale,
                    AttentionParams params) {
  Value* q = builder.Widened(in.q);
  const std::variant<float, Value*> chosen = scale ? *scale : UsualScale(builder, q);
  if (const float* number = std::get_if<float>(&chosen)) {
    params.scale = *number;
  } else {
    q = builder.Add(op::kMul, {q, std::get<Value*>(chosen)});
  }
  params.grouped = q->rank() != 4 || in.k->rank() != 4 ||
                   (*q->type.shape)[kHeadAxis] != (*in.k->type.shape)[kHeadAxis];
  const auto like_q = [&](Value* x) { return builder.Cast(x, q->type.element); };
  std::vector<Value*> inputs(kAttentionInputs);
  inputs[0] = q;
  inputs[1] = like_q(in.k);
  inputs[2] = like_q(in.v);
  inputs[kAttentionMaskInput] = like_q(in.mask);
  inputs[kAttentionSecondMaskInput] = like_q(in.second_mask);
  inputs[kAttentionKeyCountsInput] = in.key_counts;
  inputs[kAttentionFirstPlacesInput] = in.first_places;
  inputs[kAttentionSinksInput] = like_q(in.sinks);
  return builder.Cast(builder.Add(op::kAttention, std::move(inputs), params), in.q->type.element);
}

Value* AddRotary(Decomposer& builder, Value* x, Value* cos, Value* sin, Value* positions,
                 bool interleaved) {
  Value* turned =
      builder.Add(op::kRotaryEmbedding,
                  {builder.Widened(x), builder.Widened(cos), builder.Widened(sin), positions},
                  {.interleaved = interleaved});
  return builder.Cast(turned, x->type.element);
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

  const AttentionOptions options = {
      scale, cap, {WindowLimit(before), WindowLimit(causal != 0 ? 0 : after)}};
  Value* y = AttentionOutput(node, q, k, v, options);
  node.outputs = {node.input(kQuery)->rank() == 3 ? JoinHeads(builder, y) : y, k, v, nullptr};
  if (node.NamesOutput(3)) {
    const absl::StatusOr<Value*> scores = ShownScores(node, q, k, options, shown);
    node.outputs.back() = scores.value_or(nullptr);
    node.output_refusal = scores.status();
  }
  return absl::OkStatus();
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
