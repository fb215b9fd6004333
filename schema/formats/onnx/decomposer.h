#pragma once

#include <vector>

#include "schema/ops/builder.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/movement/reshaping.h"

namespace strop::onnx {

// A builder with the idioms that recur when an operator is decomposed into simpler ones. Sizes are
// int64 tensors of one element, so that they may be unknown until the run.
class Decomposer : public Builder {
 public:
  using Builder::Builder;

  // Adds nothing if the value has the type already. Null stays null.
  Value* Cast(Value* value, DataType type);
  // float32 in place of a type of 16 bits, which cannot hold every scale, epsilon or intermediate
  // result. Null stays null.
  Value* Widened(Value* value);
  // A scalar of the type of `model`.
  Value* Like(const Value* model, double number) { return Scalar(model->type.element, number); }
  // `addend` may be null.
  Value* Plus(Value* value, Value* addend) {
    return addend ? Add(op::kAdd, {value, addend}) : value;
  }

  Value* SizeOfAxis(Value* value, int64_t axis);
  // The sizes of the axes from `start` up to `end`. As in a slice, a negative bound counts from the
  // end, and one outside the rank is clamped.
  Value* SizesOfAxes(Value* value, int64_t start, int64_t end = kMaxRank);
  // The product of a vector of sizes.
  Value* Count(Value* sizes) { return Add(op::kReduceProd, {sizes}); }
  Value* Concat(std::vector<Value*> parts, int64_t axis = 0);
  // A 0 copies the input's size. A constant stays one if no size is 0 or -1.
  Value* Reshape(Value* value, DimSpan dims);
  // To the concatenation of `sizes`, in which a 0 is a 0.
  Value* ReshapeTo(Value* value, std::vector<Value*> sizes);
  Value* ReshapeLike(Value* value, Value* model);
  Value* AsScalar(Value* value) { return Reshape(value, {}); }
  // A vector becomes a matrix of one column. Any other rank stays.
  Value* AsColumn(Value* value);
  Value* Unsqueeze(Value* value, DimSpan axes) { return Add(op::kUnsqueeze, {value, Ints(axes)}); }
  Value* Squeeze(Value* value, DimSpan axes) { return Add(op::kSqueeze, {value, Ints(axes)}); }
  Value* Slice(Value* value, int64_t axis, Value* start, Value* end);
  // Moves the axes from `middle` up to `end` before those from `start` up to `middle`, with bounds
  // as in SizesOfAxes. Unlike a Transpose, it works when the rank is unknown.
  Value* RotateAxes(Value* value, int64_t start, int64_t middle, int64_t end = kMaxRank);
  Value* Reversed(Value* value, int64_t axis);
  // Entry `index` of an axis, without that axis.
  Value* Pick(Value* value, int64_t axis, int64_t index);
  // 0, 1, ..., size - 1.
  Value* Iota(Value* size);
};

// Whether a value provably has one element.
bool IsSingle(const Value* value);

// Refuses an unknown rank, and one outside the range. `what` is, say, "the query".
absl::Status CheckRank(const Value* value, absl::string_view what, int64_t least, int64_t most);

}  // namespace strop::onnx
