// The com.microsoft operators that ONNX Runtime's transformer optimizer saves, taken apart again.
#include <algorithm>
#include <limits>

#include "absl/strings/match.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/attention.h"

namespace strop::onnx {
namespace {

// ONNX Runtime's defaults.
constexpr float kFusedNormEpsilon = 1e-12F;
constexpr float kMaskFilterValue = -10000;
constexpr float kQuickGeluAlpha = 1.702F;

// bool [batch, 1, 1 or queries, keys], from a count of keys per item or from a mask of ones.
absl::StatusOr<Value*> VisibleKeys(Speller& builder, Value* mask, Value* q, Value* keys) {
  STROP_RETURN_IF_ERROR(CheckRank(mask, "the mask", 1, 3));
  mask = builder.Cast(mask, DataType::kI64);
  if (mask->rank() == 1) {
    // This refuses the longer forms, which also hold first positions.
    Value* counts = builder.ReshapeTo(mask, {builder.SizeOfAxis(q, 0), builder.Ints({1, 1, 1})});
    return builder.Add("Less", {builder.Iota(keys), counts});
  }
  Value* visible = builder.Add("Greater", {mask, builder.Like(mask, 0)});
  return builder.Unsqueeze(visible, mask->rank() == 2 ? Dims{1, 2} : Dims{1});
}

struct FusedAttentionInputs {
  // Split into heads. The keys and values include the past.
  Value* q;
  Value* k;
  Value* v;
  // Each may be null.
  Value* mask;
  Value* bias;
};

absl::StatusOr<Value*> Attend(NodeImport& node, const FusedAttentionInputs& in) {
  Speller& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const float scale, node.TakeOr<float>("scale", 0));
  STROP_ASSIGN_OR_RETURN(const float hidden,
                         node.TakeOr<float>("mask_filter_value", kMaskFilterValue));
  STROP_ASSIGN_OR_RETURN(const int64_t causal, node.TakeOr<int64_t>("unidirectional", 0));
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    STROP_ASSIGN_OR_RETURN(const int64_t flag, node.TakeOr<int64_t>(name, 0));
    if (flag != 0) return Unsupported(name, " is not supported");
  }
  Value* keys = builder.SizeOfAxis(in.k, 2);
  Value* bias = in.bias;
  const auto hide = [&](Value* visible, double penalty) {
    bias = builder.Plus(
        builder.Add("Where", {visible, builder.Like(in.q, 0), builder.Like(in.q, penalty)}), bias);
  };
  if (in.mask != nullptr) {
    STROP_ASSIGN_OR_RETURN(Value * visible, VisibleKeys(builder, in.mask, in.q, keys));
    hide(visible, hidden);
  }
  if (causal != 0) {
    Value* queries = builder.SizeOfAxis(in.q, 2);
    hide(CausalMask(builder, queries, keys, builder.Add("Sub", {keys, queries})),
         -std::numeric_limits<double>::infinity());
  }
  Value* scores = builder.Plus(AttentionScores(builder, in.q, in.k, scale), bias);
  Value* weights = builder.Add("Softmax", {scores}, {{"axis", -1}});
  return JoinHeads(builder, builder.Add("MatMul", {weights, in.v}));
}

}  // namespace

absl::Status ImportFusedAttention(NodeImport& node) {
  enum : uint8_t { kInput, kWeights, kBias, kMask, kPast, kAttentionBias };
  Speller& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.CountOf("num_heads"));
  STROP_ASSIGN_OR_RETURN(const Dims widths, node.TakeOr<Dims>("qkv_hidden_sizes", {}));
  Value* all = builder.Plus(builder.Add("MatMul", {node.input(kInput), node.input(kWeights)}),
                            node.input(kBias));
  std::vector<Value*> qkv =
      widths.empty()
          ? builder.AddWithOutputs(3, "Split", {all}, {{"axis", -1}, {"num_outputs", 3}})
          : builder.AddWithOutputs(3, "Split", {all, builder.Ints(widths)}, {{"axis", -1}});
  for (Value*& part : qkv) part = SplitHeads(builder, part, heads);
  if (Value* past = node.input(kPast)) {
    for (const int i : {1, 2}) qkv[i] = builder.Concat({builder.Pick(past, 0, i - 1), qkv[i]}, 2);
  }
  STROP_ASSIGN_OR_RETURN(Value * y, Attend(node, {qkv[0], qkv[1], qkv[2], node.input(kMask),
                                                  node.input(kAttentionBias)}));
  node.outputs = {y};
  if (node.output_count() > 1) {
    node.outputs.push_back(
        builder.Concat({builder.Unsqueeze(qkv[1], {0}), builder.Unsqueeze(qkv[2], {0})}));
  }
  return absl::OkStatus();
}

absl::Status ImportMultiHeadAttention(NodeImport& node) {
  enum : uint8_t { kBias = 3, kMask, kAttentionBias, kPastKey };
  Speller& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.CountOf("num_heads"));
  std::vector<Value*> qkv(node.inputs.begin(), node.inputs.begin() + 3);
  Value* start = builder.Ints({0});
  for (int i = 0; i < 3; ++i) {
    STROP_RETURN_IF_ERROR(CheckRank(qkv[i], absl::StrCat("input ", i), 3, i == 0 ? 3 : 4));
    // Keys and values that come in heads have their bias already.
    if (qkv[i]->rank() == 4) continue;
    if (Value* bias = node.input(kBias)) {
      Value* end = builder.Add("Add", {start, builder.SizeOfAxis(qkv[i], -1)});
      qkv[i] = builder.Add("Add", {qkv[i], builder.Slice(bias, 0, std::exchange(start, end), end)});
    }
    qkv[i] = SplitHeads(builder, qkv[i], heads);
  }
  const auto* causal = std::get_if<int64_t>(node.attrs.Find("unidirectional"));
  if (causal != nullptr && *causal != 0 && qkv[0]->rank() == 4 && qkv[1]->rank() == 4) {
    // Nothing says where other numbers of queries stand among the keys.
    const Dim& queries = (*qkv[0]->type.shape)[2];
    if (Differ(queries, 1) && Differ(queries, (*qkv[1]->type.shape)[2])) {
      return Unsupported("unidirectional needs one query, or as many as there are new keys");
    }
  }
  for (const int i : {1, 2}) {
    Value* past = node.input(kPastKey + i - 1);
    qkv[i] = past ? builder.Concat({past, qkv[i]}, 2) : builder.Add("Identity", {qkv[i]});
  }
  STROP_ASSIGN_OR_RETURN(Value * y, Attend(node, {qkv[0], qkv[1], qkv[2], node.input(kMask),
                                                  node.input(kAttentionBias)}));
  node.outputs = {y, qkv[1], qkv[2]};
  return absl::OkStatus();
}

// Gelu and BiasGelu, and FastGelu with the approximation by tanh.
absl::Status ImportFusedGelu(NodeImport& node) {
  const char* approximation = node.proto.op_type == "FastGelu" ? "tanh" : "none";
  return node.Yield(node.builder.Add("Gelu", {node.builder.Plus(node.input(0), node.input(1))},
                                     {{"approximate", approximation}}));
}

absl::Status ImportQuickGelu(NodeImport& node) {
  if (!node.attrs.Has("alpha")) node.attrs.Set("alpha", kQuickGeluAlpha);
  return ImportSwish(node);
}

absl::Status ImportFusedMatMul(NodeImport& node) {
  Speller& builder = node.builder;
  for (const int i : {0, 1}) {
    const char* side = i == 0 ? "A" : "B";
    STROP_ASSIGN_OR_RETURN(const int64_t swaps,
                           node.TakeOr<int64_t>(absl::StrCat("trans", side), 0));
    STROP_ASSIGN_OR_RETURN(const int64_t rotates,
                           node.TakeOr<int64_t>(absl::StrCat("transBatch", side), 0));
    if ((swaps == 0 && rotates == 0) || node.input(i)->rank() == 1) continue;
    STROP_RETURN_IF_ERROR(CheckRank(node.input(i), side, 2, kMaxRank));
    Dims order = AllAxes(node.input(i)->rank());
    // The rows are stored first, before the batch.
    if (rotates != 0) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (swaps != 0) std::swap(order.back(), order[order.size() - 2]);
    node.SetInput(i, builder.Transpose(node.input(i), order));
  }
  STROP_ASSIGN_OR_RETURN(const float alpha, node.TakeOr<float>("alpha", 1));
  Value* product = builder.Add("MatMul", node.inputs);
  return node.Yield(alpha == 1 ? product
                               : builder.Add("Mul", {product, builder.Like(product, alpha)}));
}

absl::Status ImportSimplifiedLayerNormalization(NodeImport& node) {
  return node.Yield(node.builder.Add("RMSNormalization", node.inputs, node.attrs));
}

// Also its simplified form, which is an RMS norm and has no beta.
absl::Status ImportSkipLayerNormalization(NodeImport& node) {
  Speller& builder = node.builder;
  if (!node.attrs.Has("epsilon")) node.attrs.Set("epsilon", kFusedNormEpsilon);
  const bool simplified = absl::StrContains(node.proto.op_type, "Simplified");
  Value* biased = builder.Plus(node.input(0), node.input(simplified ? 3 : 4));
  Value* sum = builder.Add("Add", {biased, node.input(1)});
  Value* y = simplified ? builder.Add("RMSNormalization", {sum, node.input(2)}, node.attrs)
                        : builder.Add("LayerNormalization", {sum, node.input(2), node.input(3)},
                                      node.attrs);
  // The two between are statistics for training.
  node.outputs = {y, nullptr, nullptr, sum};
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
  Speller& builder = node.builder;
  Value* ids = node.input(kIds);
  Value* positions = node.input(kPositions);
  if (positions == nullptr) positions = builder.Iota(builder.SizeOfAxis(ids, 1));
  Value* sum = builder.Add("Add", {builder.Add("Gather", {node.input(kWordTable), ids}),
                                   builder.Add("Gather", {node.input(kPositionTable), positions})});
  if (Value* segments = node.input(kSegments)) {
    sum = builder.Add("Add", {sum, builder.Add("Gather", {node.input(kSegmentTable), segments})});
  }
  Value* y = builder.Add("LayerNormalization", {sum, node.input(kGamma), node.input(kBeta)},
                         {{"epsilon", epsilon}});
  // How many tokens of each item are real, or zeros without a mask.
  Value* mask = node.input(kMask) ? node.input(kMask) : builder.Add("Sub", {ids, ids});
  Value* counts = builder.Add("ReduceSum", {mask, builder.Ints({1})}, {{"keepdims", 0}});
  node.outputs = {y, builder.Cast(counts, DataType::kI32), sum};
  return absl::OkStatus();
}

}  // namespace strop::onnx
