#include "schema/ops/quantized/split_k.h"

#include <algorithm>

#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {

std::optional<int64_t> MatMulDepth(const Value& a, const Value& b) {
  if (a.rank() > 0 && a.type.shape->back().is_constant()) return a.type.shape->back().value();
  if (b.rank() < 1) return std::nullopt;
  const Dim& rows = (*b.type.shape)[std::max<int64_t>(b.rank() - 2, 0)];
  return rows.is_constant() ? std::optional(rows.value()) : std::nullopt;
}

bool CanSplitK(const Value& a, const Value& b) {
  return std::min(a.rank(), b.rank()) >= 2 && std::max(a.rank(), b.rank()) < kMaxRank;
}

Value* AddSplitKMatMul(Builder& builder, const MatMulOperands& operands, Value* scale) {
  const auto sizes = [&](Value* value, int64_t start, int64_t end) {
    return builder.Add(op::kShape, {value}, {.start = start, .end = end});
  };
  const auto joined = [&](std::vector<Value*> parts) {
    return builder.Add(op::kConcat, std::move(parts), {.axis = 0});
  };
  Value* one = builder.Ints({1});
  Value* depth = sizes(operands.a, -1, kMaxRank);
  Value* full_parts = builder.Add(op::kDiv, {depth, builder.Ints({kMostTermsInInt32})});
  Value* parts = builder.Add(op::kAdd, {full_parts, one});
  Value* length = builder.Add(op::kDiv, {builder.Add(op::kAdd, {depth, full_parts}), parts});
  Value* padding = builder.Add(op::kSub, {builder.Add(op::kMul, {parts, length}), depth});

  // The axis becomes [parts, length].
  const auto split = [&](Value* matrix, int64_t axis, Value* fill) {
    Value* padded = builder.Add(
        op::kPad, {matrix, joined({builder.Ints({0}), padding}), fill, builder.Ints({axis})});
    Value* shape =
        joined({sizes(matrix, 0, axis), parts, length, sizes(matrix, axis + 1, kMaxRank)});
    return builder.Add(op::kReshape, {padded, shape}, {.allowzero = true});
  };
  // Padding `a` with its zero point makes the added terms 0.
  const int64_t rank = operands.a->rank();
  Dims parts_before_rows = AllAxes(rank + 1);
  std::swap(parts_before_rows[rank - 2], parts_before_rows[rank - 1]);
  Value* a = builder.Transpose(split(operands.a, rank - 1, operands.a_zero), parts_before_rows);
  Value* b = split(operands.b, operands.b->rank() - 2, nullptr);

  Value* sums =
      builder.Add(op::kQuantizedMatMul, {a, b, nullptr, nullptr, operands.a_zero, operands.b_zero},
                  Requantization::None());
  Value* reals = builder.Add(op::kDequantizeLinear, {sums, scale});
  return builder.Add(op::kReduceSum, {reals, builder.Ints({-3})}, {.keepdims = false});
}

}  // namespace strop
