// Of an embedding table that is tied to a model's head, quantize_dynamic makes bytes that the head
// transposes and dequantizes. As block-quantized weights they stay bytes, and are held once.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "optimizer/passes/quantized/match.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/blocks.h"

namespace strop {
namespace {

bool IsByteTable(const Value* value) {
  return value->constant && value->type.element == DataType::kU8 && value->rank() == 2 &&
         value->constant.count() > 0;
}

bool IsReadBy(const Value* value, OpId op) {
  return std::ranges::any_of(value->readers, [&](const Node* reader) { return reader->Is(op); });
}

// Each row is one block. `indices` may be null, for all of them.
Value* DequantizedRows(Value* indices, Value* table, const Dequantized& by, Patch& patch) {
  const Dims& dims = table->constant.dims();
  const auto for_each_row = [&](DataType type, double number) {
    return patch.Add(op::kExpand, {patch.Scalar(type, number), patch.Ints({dims[0], 1})});
  };
  return patch.Add(op::kBlockDequantize,
                   {indices, table, nullptr, nullptr, for_each_row(DataType::kF32, by.scale),
                    for_each_row(DataType::kU8, by.zero_point)},
                   {.format = {.bits = 8, .block_size = dims[1], .depth = dims[1]}});
}

// MatMul(x, Dequantize(Transpose(table))) = MatMul(x, Transpose(BlockDequantize(table))), unless x
// is quantized too
void MultiplyTiedTable(Node& node, Patch& patch) {
  if (!node.Is(op::kMatMul) || ProducedBy(node.input(0), op::kDequantizeLinear) != nullptr) return;
  const std::optional<Dequantized> weights = Dequantized::Of(node.input(kWeightsInput));
  const Node* transpose = weights ? ProducedBy(weights->stored, op::kTranspose) : nullptr;
  if (transpose == nullptr || PermutationBehind(weights->stored) != Dims{1, 0}) return;
  Value* table = transpose->input(0);
  if (!IsByteTable(table) || !IsReadBy(table, op::kGather)) return;
  Value* matrix = patch.Transpose(DequantizedRows(nullptr, table, *weights, patch), {1, 0});
  patch.Replace(patch.Rebuild(node, InputsWith(node, kWeightsInput, matrix), node.params));
}

// Dequantize(Gather(table, indices)) = BlockDequantize(indices, table), once a product has packed
// the table
void GatherTiedTable(Node& node, Patch& patch) {
  const std::optional<Dequantized> rows =
      node.Is(op::kDequantizeLinear) ? Dequantized::Of(node.output()) : std::nullopt;
  Node* gather = rows ? ProducedBy(rows->stored, op::kGather) : nullptr;
  if (gather == nullptr || gather->params.Get<GatherParams>().axis != 0) return;
  Value* table = gather->input(0);
  if (!IsByteTable(table) || !IsReadBy(table, op::kBlockDequantize)) return;
  patch.Consume(gather);
  patch.Replace(DequantizedRows(gather->input(1), table, *rows, patch));
}

}  // namespace

Pass ShareTiedTablesPass() {
  return {"share-tied-tables",
          "uses of a quantized table that share its bytes",
          {MultiplyTiedTable, GatherTiedTable}};
}

}  // namespace strop
