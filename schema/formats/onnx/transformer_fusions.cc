// Decomposes the com.microsoft operators that ONNX Runtime's transformer optimizer saves.
#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/strings/match.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/attention.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// ONNX Runtime's defaults.
constexpr float kFusedNormEpsilon = 1e-12F;
constexpr float kMaskFilterValue = -10000;
constexpr float kQuickGeluAlpha = 1.702F;
constexpr float kSimplifiedNormEpsilon = 1e-5F;
// What ONNX Runtime adds to the scores of later keys, whatever mask_filter_value is.
constexpr float kUnidirectionalPenalty = std::numeric_limits<float>::lowest();

// bool [batch, 1, 1, keys], from a mask of rank 1 that starts with the end of each item's keys. If
// its length is 2 * batch, their starts follow; if 3 * batch + 2, offsets for a GPU do.
absl::StatusOr<Value*> KeysInRange(Decomposer& builder, Value* list, Value* q, Value* keys) {
  if (q->rank() > 0) {
    const Dim& length = list->type.shape->front();
    const Dim& items = q->type.shape->front();
    if (Differ(length, items) && Differ(length, items * 2) && Differ(length, items * 3 + 2)) {
      return Invalid("the mask is ", ToString(list->type),
                     ", and needs a length of batch, 2 * batch or 3 * batch + 2");
    }
  }
  Value* batch = builder.SizeOfAxis(q, 0);
  Value* length = builder.SizeOfAxis(list, 0);
  Value* twice = builder.Add(op::kAdd, {batch, batch});
  Value* longest =
      builder.Add(op::kAdd, {builder.Add(op::kAdd, {twice, batch}), builder.Ints({2})});
  // A list of any other length is read whole, and so fails to reshape.
  const auto is_length = [&](Value* size) { return builder.Add(op::kEqual, {length, size}); };
  Value* is_longer = builder.Add(op::kOr, {is_length(twice), is_length(longest)});
  const auto per_item = [&](Value* start, Value* end) {
    return builder.ReshapeTo(builder.Slice(list, 0, start, end), {batch, builder.Ints({1, 1, 1})});
  };
  Value* ends = per_item(builder.Ints({0}), builder.Add(op::kWhere, {is_longer, batch, length}));
  Value* starts = builder.Add(
      op::kWhere, {is_length(twice), per_item(builder.Add(op::kSub, {length, batch}), length),
                   builder.Ints({0})});
  Value* places = builder.Iota(keys);
  return builder.Add(op::kAnd, {builder.Add(op::kGreaterOrEqual, {places, starts}),
                                builder.Add(op::kLess, {places, ends})});
}

// bool [batch, 1, 1 or queries, keys], from a list of key positions or from a mask of ones.
absl::StatusOr<Value*> VisibleKeys(Decomposer& builder, Value* mask, Value* q, Value* keys) {
  STROP_RETURN_IF_ERROR(CheckRank(mask, "the mask", 1, 3));
  mask = builder.Cast(mask, DataType::kI64);
  if (mask->rank() == 1) return KeysInRange(builder, mask, q, keys);
  Value* visible = builder.Add(op::kGreater, {mask, builder.Like(mask, 0)});
  if (mask->rank() == 3) return builder.Unsqueeze(visible, {1});
  // ONNX Runtime ignores a single column that stands for several keys.
  Value* is_broadcast = builder.Add(op::kLess, {builder.SizeOfAxis(mask, 1), keys});
  return builder.Unsqueeze(builder.Add(op::kOr, {visible, is_broadcast}), {1, 2});
}

struct FusedAttentionInputs {
  // Split into heads. The keys and values include the past.
  Value* q;
  Value* k;
  Value* v;
  // Each may be null.
  Value* past_keys;
  Value* mask;
  Value* bias;
  // As in AttentionParams.
  bool stacked = false;
};

// bool [queries, keys]. As in ONNX Runtime, the queries follow the past, and the last one sees
// every key even where there are more new keys than queries.
Value* UnidirectionalMask(Decomposer& builder, const FusedAttentionInputs& in) {
  Value* queries = builder.SizeOfAxis(in.q, 2);
  Value* past = in.past_keys ? builder.SizeOfAxis(in.past_keys, -2) : builder.Ints({0});
  Value* last_query = builder.Add(op::kSub, {queries, builder.Ints({1})});
  Value* is_last = builder.Add(op::kEqual, {builder.Iota(queries), last_query});
  return builder.Add(op::kOr, {CausalMask(builder, queries, builder.SizeOfAxis(in.k, -2), past),
                               builder.Unsqueeze(is_last, {1})});
}

struct Attended {
  Value* y;
  // Before the softmax, and widened. Null unless asked for.
  Value* scores;
};

// `is_self` says that there are as many new keys as queries.
absl::StatusOr<Attended> Attend(NodeImport& node, const FusedAttentionInputs& in, bool is_self,
                                bool gives_scores = false) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(std::optional<float> scale, node.Take<float>("scale"));
  if (scale == 0.0F) scale.reset();
  STROP_ASSIGN_OR_RETURN(const float hidden,
                         node.TakeOr<float>("mask_filter_value", kMaskFilterValue));
  STROP_ASSIGN_OR_RETURN(const int64_t causal, node.TakeOr<int64_t>("unidirectional", 0));
  Value* q = builder.Widened(in.q);
  Value* penalty = nullptr;
  const auto hide = [&](Value* visible, double score) {
    penalty = builder.Add(
        op::kWhere, {visible, penalty ? penalty : builder.Like(q, 0), builder.Like(q, score)});
  };
  if (in.mask != nullptr) {
    STROP_ASSIGN_OR_RETURN(Value * visible,
                           VisibleKeys(builder, in.mask, q, builder.SizeOfAxis(in.k, -2)));
    hide(visible, hidden);
  }
  AttentionOperands operands{.q = in.q, .k = in.k, .v = in.v};
  AttentionParams params{.stacked = in.stacked};
  // A bias has a number for each query and key anyway, so the penalty may as well join it.
  if (causal == 1 && is_self && in.bias == nullptr && !gives_scores) {
    params.causal = true;
    // The penalty takes the place of the mask's, and absorbs any ordinary score.
    (penalty != nullptr ? params.causal_fill : params.causal_bias) = kUnidirectionalPenalty;
    if (in.past_keys != nullptr) operands.first_places = builder.SizeOfAxis(in.past_keys, -2);
  } else if (causal == 1) {
    hide(UnidirectionalMask(builder, in), kUnidirectionalPenalty);
  }
  operands.mask = builder.Widened(in.bias);
  if (penalty != nullptr) operands.mask = builder.Plus(penalty, operands.mask);
  Attended attended{JoinHeads(builder, AddAttention(builder, operands, scale, params)), nullptr};
  if (gives_scores) {
    attended.scores =
        builder.Plus(AttentionScores(builder, q, builder.Widened(in.k), scale), operands.mask);
  }
  return attended;
}

// do_rotary of com.microsoft.Attention, as in GPT-NeoX: pair i of the first `turned` elements turns
// by position / 10000^(2i / turned). `first` is the position of the first row of x.
Value* TurnedByPosition(Decomposer& builder, Value* x, int64_t turned, Value* first) {
  constexpr double kBase = 10000;
  const auto real = [&](Value* integers) { return builder.Cast(integers, DataType::kF32); };
  Value* size = turned != 0 ? builder.Ints({turned}) : builder.SizeOfAxis(x, -1);
  Value* pairs = builder.Add(op::kDiv, {size, builder.Ints({2})});
  Value* periods =
      builder.Add(op::kPow, {builder.Scalar(DataType::kF32, kBase),
                             builder.Add(op::kDiv, {real(builder.Iota(pairs)), real(pairs)})});
  Value* positions = builder.Plus(builder.Iota(builder.SizeOfAxis(x, 2)), first);
  Value* angles = builder.Add(op::kDiv, {builder.Unsqueeze(real(positions), {1}), periods});
  return AddRotary(builder, x, builder.Add(op::kCos, {angles}), builder.Add(op::kSin, {angles}),
                   nullptr, /*interleaved=*/false);
}

// MultiHeadAttention's queries, keys and values, where one input [batch, sequence, heads, 2 or 3,
// size] may hold the last two or all three.
absl::StatusOr<std::vector<Value*>> SeparateOperands(NodeImport& node) {
  constexpr int kPackedRank = 5;
  constexpr int kPackedAxis = 3;
  std::vector<Value*> qkv = {node.input(0), node.input(1), node.input(2)};
  if (qkv[1] != nullptr && qkv[2] != nullptr) return qkv;
  const int first = qkv[1] != nullptr ? 1 : 0;
  Value* packed = qkv[first];
  if (qkv[2] != nullptr || packed->rank() != kPackedRank) {
    return Invalid("input ", first + 1, " is missing");
  }
  Decomposer& builder = node.builder;
  const std::vector<Value*> parts = builder.AddWithOutputs(
      3 - first, op::kSplit, {packed, builder.Ints(Dims(3 - first, 1))}, {.axis = kPackedAxis});
  for (int i = first; i < 3; ++i) {
    Value* part = builder.Squeeze(parts[i - first], {kPackedAxis});
    qkv[i] = JoinHeads(builder, builder.Transpose(part, {0, 2, 1, 3}));
  }
  return qkv;
}

// 1 / sqrt(mean(x * x) + epsilon) along the axes, in float32.
Value* InverseRootMeanSquare(Decomposer& builder, Value* x, DimSpan axes, float epsilon) {
  Value* mean = builder.Add(op::kReduceMean, {builder.Add(op::kMul, {x, x}), builder.Ints(axes)});
  Value* root = builder.Add(op::kSqrt, {builder.Add(op::kAdd, {mean, builder.Like(x, epsilon)})});
  return builder.Cast(builder.Add(op::kReciprocal, {root}), DataType::kF32);
}

}  // namespace

absl::Status ImportFusedAttention(NodeImport& node) {
  Value* product = node.builder.Add(op::kMatMul, {node.input(0), node.input(kWeightsInput)});
  return ImportProjectedAttention(node, node.builder.Plus(product, node.input(kBiasInput)));
}

absl::Status ImportProjectedAttention(NodeImport& node, Value* all) {
  enum : uint8_t { kMask = 3, kPast, kAttentionBias };
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.CountOf("num_heads"));
  STROP_ASSIGN_OR_RETURN(const Dims widths, node.TakeOr<Dims>("qkv_hidden_sizes", {}));
  STROP_ASSIGN_OR_RETURN(const int64_t shares,
                         node.TakeOr<int64_t>("past_present_share_buffer", 0));
  if (shares != 0 && node.input(kPast) != nullptr) {
    return Unsupported("past_present_share_buffer is not supported");
  }
  std::vector<Value*> qkv =
      widths.empty()
          ? builder.AddWithOutputs(3, op::kSplit, {all}, {.axis = -1, .num_outputs = 3})
          : builder.AddWithOutputs(3, op::kSplit, {all, builder.Ints(widths)}, {.axis = -1});
  for (Value*& part : qkv) part = SplitHeads(builder, part, heads);
  Value* past = node.input(kPast);
  STROP_ASSIGN_OR_RETURN(const int64_t rotates, node.TakeOr<int64_t>("do_rotary", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t turned, node.TakeOr<int64_t>("rotary_embedding_dim", 0));
  for (int i = 0; i < 2 && rotates != 0; ++i) {
    qkv[i] =
        TurnedByPosition(builder, qkv[i], turned, past ? builder.SizeOfAxis(past, 3) : nullptr);
  }
  Value* present = nullptr;
  if (past != nullptr || node.output_count() > 1) {
    present = builder.Concat({builder.Unsqueeze(qkv[1], {0}), builder.Unsqueeze(qkv[2], {0})});
  }
  if (past != nullptr) qkv[1] = qkv[2] = present = builder.Concat({past, present}, 3);
  STROP_ASSIGN_OR_RETURN(const Attended attended,
                         Attend(node,
                                {qkv[0], qkv[1], qkv[2], past, node.input(kMask),
                                 node.input(kAttentionBias), past != nullptr},
                                /*is_self=*/true));
  node.outputs = {attended.y, present};
  return absl::OkStatus();
}

absl::Status ImportMultiHeadAttention(NodeImport& node) {
  enum : uint8_t { kBias = 3, kMask, kAttentionBias, kPastKey, kPastValue, kPastLength, kBeams };
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.CountOf("num_heads"));
  if (node.input(kBeams) != nullptr) {
    return Unsupported("the input cache_indirection is not supported");
  }
  if (node.input(kPastKey) != nullptr && node.input(kPastLength) != nullptr) {
    return Unsupported("the input past_sequence_length is not supported");
  }
  STROP_ASSIGN_OR_RETURN(std::vector<Value*> qkv, SeparateOperands(node));
  Value* start = builder.Ints({0});
  for (int i = 0; i < 3; ++i) {
    STROP_RETURN_IF_ERROR(CheckRank(qkv[i], absl::StrCat("input ", i), 3, i == 0 ? 3 : 4));
    // Keys and values that are already split into heads include their bias.
    if (qkv[i]->rank() == 4) continue;
    if (Value* bias = node.input(kBias)) {
      Value* end = builder.Add(op::kAdd, {start, builder.SizeOfAxis(qkv[i], -1)});
      qkv[i] =
          builder.Add(op::kAdd, {qkv[i], builder.Slice(bias, 0, std::exchange(start, end), end)});
    }
    qkv[i] = SplitHeads(builder, qkv[i], heads);
  }
  const bool is_self = qkv[0]->rank() == 4 && qkv[1]->rank() == 4 &&
                       (*qkv[0]->type.shape)[2] == (*qkv[1]->type.shape)[2];
  for (const int i : {1, 2}) {
    Value* past = node.input(kPastKey + i - 1);
    qkv[i] = past ? builder.Concat({past, qkv[i]}, 2) : builder.Add(op::kIdentity, {qkv[i]});
  }
  STROP_ASSIGN_OR_RETURN(const Attended attended,
                         Attend(node,
                                {qkv[0], qkv[1], qkv[2], node.input(kPastKey), node.input(kMask),
                                 node.input(kAttentionBias)},
                                is_self, node.NamesOutput(3)));
  node.outputs = {attended.y, qkv[1], qkv[2]};
  if (node.NamesOutput(3)) {
    node.outputs.push_back(builder.Cast(attended.scores, attended.y->type.element));
  }
  return absl::OkStatus();
}

// Gelu and BiasGelu, and FastGelu with the approximation by tanh.
absl::Status ImportFusedGelu(NodeImport& node) {
  using enum GeluParams::Approximation;
  const auto approximation = node.proto.op_type == "FastGelu" ? kTanh : kNone;
  return node.Yield(node.builder.Add(op::kGelu, {node.builder.Plus(node.input(0), node.input(1))},
                                     {.approximate = approximation}));
}

absl::Status ImportQuickGelu(NodeImport& node) {
  if (!node.attrs.Has("alpha")) node.attrs.Set("alpha", kQuickGeluAlpha);
  return ImportSwish(node);
}

absl::Status ImportFusedMatMul(NodeImport& node) {
  Decomposer& builder = node.builder;
  for (const int i : {0, 1}) {
    const char* side = i == 0 ? "A" : "B";
    STROP_ASSIGN_OR_RETURN(const int64_t swaps,
                           node.TakeOr<int64_t>(absl::StrCat("trans", side), 0));
    STROP_ASSIGN_OR_RETURN(const int64_t rotates,
                           node.TakeOr<int64_t>(absl::StrCat("transBatch", side), 0));
    // transBatch says that the row axis is stored first, before the batch axes.
    if (rotates != 0) node.SetInput(i, builder.RotateAxes(node.input(i), 0, 1, -1));
    if (swaps != 0) node.SetInput(i, builder.RotateAxes(node.input(i), -2, -1));
  }
  STROP_ASSIGN_OR_RETURN(const float alpha, node.TakeOr<float>("alpha", 1));
  Value* product = builder.Add(op::kMatMul, node.inputs);
  if (alpha == 1) return node.Yield(product);
  // alpha is a float32, and may not survive 16 bits.
  const DataType type = product->type.element;
  Value* wide = SizeOf(type) == 2 ? builder.Cast(product, DataType::kF32) : product;
  return node.Yield(builder.Cast(builder.Add(op::kMul, {wide, builder.Like(wide, alpha)}), type));
}

absl::Status ImportSimplifiedLayerNormalization(NodeImport& node) {
  Decomposer& builder = node.builder;
  node.outputs = {node.AddWithAttributes(op::kRMSNormalization, node.inputs), nullptr};
  if (!node.NamesOutput(1)) return absl::OkStatus();
  STROP_ASSIGN_OR_RETURN(const float epsilon,
                         node.TakeOr<float>("epsilon", kSimplifiedNormEpsilon));
  STROP_ASSIGN_OR_RETURN(int64_t axis, node.TakeOr<int64_t>("axis", -1));
  Value* x = builder.Widened(node.input(0));
  // A negative axis works with an unknown rank, but any other needs the rank.
  if (axis >= 0 && x->rank() < 0) {
    node.output_refusal = CheckRank(x, "the input", 1, kMaxRank);
    return absl::OkStatus();
  }
  STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, x->rank() < 0 ? kMaxRank : x->rank()));
  Dims axes((x->rank() < 0 ? kMaxRank : x->rank()) - axis);
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  node.outputs.back() = InverseRootMeanSquare(builder, x, axes, epsilon);
  return absl::OkStatus();
}

// Also its simplified form, which is an RMS norm and has no beta.
absl::Status ImportSkipLayerNormalization(NodeImport& node) {
  enum : uint8_t { kMean = 1, kInverseDeviation };
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const float epsilon, node.TakeOr<float>("epsilon", kFusedNormEpsilon));
  const bool simplified = absl::StrContains(node.proto.op_type, "Simplified");
  Value* biased = builder.Plus(node.input(0), node.input(simplified ? 3 : 4));
  Value* sum = builder.Add(op::kAdd, {biased, node.input(1)});
  const LayerNormParams params{.epsilon = epsilon};
  Value* y = simplified ? builder.Add(op::kRMSNormalization, {sum, node.input(2)}, params)
                        : builder.Add(op::kLayerNormalization, {sum, node.input(2), node.input(3)},
                                      params);
  node.outputs = {y, nullptr, nullptr, sum};
  if (!node.NamesOutput(kMean) && !node.NamesOutput(kInverseDeviation)) return absl::OkStatus();
  sum = builder.Widened(sum);
  Value* mean = builder.Add(op::kReduceMean, {sum, builder.Ints({-1})});
  if (simplified)
    mean = builder.Add(op::kExpand, {builder.Like(sum, 0), builder.Add(op::kShape, {mean})});
  node.outputs[kMean] = builder.Cast(mean, DataType::kF32);
  node.outputs[kInverseDeviation] =
      InverseRootMeanSquare(builder, builder.Add(op::kSub, {sum, mean}), {-1}, epsilon);
  return absl::OkStatus();
}

absl::Status ImportEmbedLayerNormalization(NodeImport& node) {
  enum : uint8_t {
    kIds,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kGamma,
    kBeta,
    kMask,
    kPositions
  };
  STROP_RETURN_IF_ERROR(node.Require({kWordTable, kPositionTable, kGamma, kBeta}));
  STROP_ASSIGN_OR_RETURN(const float epsilon, node.TakeOr<float>("epsilon", kFusedNormEpsilon));
  Decomposer& builder = node.builder;
  Value* ids = node.input(kIds);
  Value* positions = node.input(kPositions);
  if (positions == nullptr) positions = builder.Iota(builder.SizeOfAxis(ids, 1));
  Value* sum =
      builder.Add(op::kAdd, {builder.Add(op::kGather, {node.input(kWordTable), ids}),
                             builder.Add(op::kGather, {node.input(kPositionTable), positions})});
  if (Value* segments = node.input(kSegments)) {
    sum = builder.Add(op::kAdd,
                      {sum, builder.Add(op::kGather, {node.input(kSegmentTable), segments})});
  }
  Value* y = builder.Add(op::kLayerNormalization, {sum, node.input(kGamma), node.input(kBeta)},
                         {.epsilon = epsilon});
  // How many tokens of each item are marked with a 1, or zeros without a mask.
  Value* mask = node.input(kMask) ? node.input(kMask) : builder.Add(op::kSub, {ids, ids});
  Value* real =
      builder.Cast(builder.Add(op::kEqual, {mask, builder.Like(mask, 1)}), DataType::kI32);
  Value* counts = builder.Add(op::kReduceSum, {real, builder.Ints({1})}, {.keepdims = false});
  node.outputs = {y, counts, sum};
  return absl::OkStatus();
}

}  // namespace strop::onnx
