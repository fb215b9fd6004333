// Embedding rewrites: a one-hot GEMM becomes a Gather, and constant arithmetic after a Gather is
// folded into its table.
#include <algorithm>
#include <cmath>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Larger tables are not rewritten: in a memory-mapped file, only the rows in use are ever read.
constexpr int64_t kLargestRewrittenTable = 1 << 16;

// Whether the value is the constant 0, 1, ... count - 1 along its last axis.
bool CountsUpTo(const Value* value, int64_t count) {
  return value->constant && value->rank() > 0 && value->constant.dims().back() == count &&
         IntsOf(value) == AllAxes(count);
}

bool IsFiniteTable(const Constant& table) {
  const Tensor tensor = table.Load();
  return std::all_of(tensor.data<float>(), tensor.data<float>() + tensor.count(),
                     [](float element) { return std::isfinite(element); });
}

// MatMul(Cast(Equal(ids, [0, 1, ...])), table) = Gather(table, ids). Other ids get a row of zeros.
void LookUpOneHot(Node& node, Patch& patch) {
  if (!node.Is(op::kMatMul) || node.inputs.size() != 2 || !MakesFloat32(node) ||
      node.params.Get<Activation>())
    return;
  Node* cast = ProducedBy(node.input(0), op::kCast);
  Value* table = node.input(1);
  if (cast == nullptr || !table->constant || table->rank() != 2) return;
  const Dims dims = table->constant.dims();
  for (const auto& [equal, ids, classes] : OperandsOf(cast->input(0), op::kEqual)) {
    const DataType type = ids->type.element;
    if (type != DataType::kI32 && type != DataType::kI64) continue;
    if (!CountsUpTo(classes, dims[0]) || ids->rank() < classes->rank()) continue;
    if (ids->type.shape->back() != 1)
      return patch.Decline("each class is compared with an id of its own");
    if (!IsFiniteTable(table->constant)) return patch.Decline("its table is not finite");

    Value* id = patch.Add(op::kSqueeze, {ids, patch.Ints({-1})});
    Value* count = patch.Scalar(type, static_cast<double>(dims[0]));
    Value* valid = patch.Add(op::kAnd, {patch.Add(op::kGreaterOrEqual, {id, patch.Scalar(type, 0)}),
                                        patch.Add(op::kLess, {id, count})});
    Value* padded = patch.Add(op::kPad, {table, patch.Ints({0, 0, 1, 0})});
    patch.Consume({cast, equal});
    return patch.Replace(
        patch.Add(op::kGather, {padded, patch.Add(op::kWhere, {valid, id, count})}));
  }
}

// op(Gather(table, ids), constants...) = Gather(op(table, constants...), ids)
void ApplyToTable(Node& node, Patch& patch) {
  const Value* rows = OnlyVariableOperand(node);
  Node* gather = ProducedBy(rows, op::kGather);
  if (gather == nullptr) return;
  Value* table = gather->input(0);
  if (!table->constant || table->rank() != 2 ||
      WrapAxis(gather->params.Get<GatherParams>().axis, 2) != 0 ||
      table->constant.count() > kLargestRewrittenTable) {
    return;
  }
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) {
    if (input == rows) {
      input = table;
    } else if (input != nullptr && input->rank() > 0) {
      const int64_t columns = input->constant.dims().back();
      if (input->constant.count() != columns)
        return patch.Decline("its constant differs from row to row");
      input = patch.AddConstant(input->constant.Reshaped({columns}));
    }
  }
  patch.Consume(gather);
  Value* applied = patch.Add(node.op->id, std::move(inputs), node.params);
  patch.Replace(patch.Add(op::kGather, {applied, gather->input(1)}));
}

}  // namespace

Pass LookUpRowsPass() {
  return {"look-up-rows",
          "one-hot products made look-ups, or operators applied to a table",
          {LookUpOneHot, ApplyToTable}};
}

}  // namespace strop
