// ONNX's and com.microsoft's RotaryEmbedding. Their input is [batch, heads, sequence, size] or
// [batch, sequence, heads * size].
#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/attention.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// cos and sin are tables if there are `positions` [batch, sequence], and else [batch, sequence,
// pairs]. `heads` may be null, if heads are just as long as the tables imply.
absl::Status YieldTurnedHeads(NodeImport& node, Value* cos, Value* sin, Value* positions,
                              Value* heads) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t interleaved, node.TakeOr<int64_t>("interleaved", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t turned, node.TakeOr<int64_t>("rotary_embedding_dim", 0));
  if (turned < 0 || turned % 2 != 0) return Invalid("rotary_embedding_dim is negative or odd");
  Value* x = node.input(0);
  const bool is_flat = x->rank() == 3;
  if (is_flat) {
    Value* width = builder.SizeOfAxis(x, -1);
    if (heads == nullptr) {
      heads = builder.Add(
          op::kDiv,
          {width, builder.Add(op::kMul, {builder.SizeOfAxis(cos, -1), builder.Ints({2})})});
    }
    x = builder.ReshapeTo(
        x, {builder.SizesOfAxes(x, 0, 2), heads, builder.Add(op::kDiv, {width, heads})});
  }
  // The operator takes the number of pairs from the tables. This Reshape fails if they have too
  // few.
  Value* pairs = turned != 0
                     ? builder.Ints({turned / 2})
                     : builder.Add(op::kDiv, {builder.SizeOfAxis(x, -1), builder.Ints({2})});
  const int64_t head_axis = is_flat ? 2 : 1;
  for (Value** table : {&cos, &sin}) {
    Value* used = turned != 0 ? builder.Slice(*table, -1, builder.Ints({0}), pairs) : *table;
    used = builder.ReshapeTo(used, {builder.SizesOfAxes(used, 0, -1), pairs});
    *table = positions != nullptr ? used : builder.Unsqueeze(used, {head_axis});
  }
  if (positions != nullptr) positions = builder.Unsqueeze(positions, {head_axis});
  Value* y = AddRotary(builder, x, cos, sin, positions, interleaved != 0);
  return node.Yield(is_flat ? builder.ReshapeLike(y, node.input(0)) : y);
}

}  // namespace

absl::Status ImportRotaryEmbedding(NodeImport& node) {
  STROP_RETURN_IF_ERROR(CheckRank(node.input(0), "input 0", 3, 4));
  Value* heads = nullptr;
  if (node.input(0)->rank() == 3) {
    STROP_ASSIGN_OR_RETURN(const int64_t count, node.CountOf("num_heads"));
    heads = node.builder.Ints({count});
  }
  return YieldTurnedHeads(node, node.input(1), node.input(2), node.input(3), heads);
}

// ONNX Runtime ignores its attribute `scale`.
absl::Status ImportFusedRotaryEmbedding(NodeImport& node) {
  Decomposer& builder = node.builder;
  Value* x = node.input(0);
  Value* positions = node.input(1);
  STROP_RETURN_IF_ERROR(CheckRank(x, "input 0", 3, 4));
  STROP_RETURN_IF_ERROR(CheckRank(positions, "position_ids", 0, 2));
  STROP_ASSIGN_OR_RETURN(const int64_t heads, node.TakeOr<int64_t>("num_heads", 0));
  // One number is the position of the first token.
  if (positions->rank() < 2) {
    positions = builder.Add(
        op::kAdd, {builder.Iota(builder.SizeOfAxis(x, -2)), builder.Reshape(positions, {1, 1})});
  }
  return YieldTurnedHeads(node, node.input(2), node.input(3), positions,
                          heads > 0 ? builder.Ints({heads}) : nullptr);
}

}  // namespace strop::onnx
