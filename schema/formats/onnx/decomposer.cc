#include "schema/formats/onnx/decomposer.h"

#include <algorithm>
#include <limits>

#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {

Value* Decomposer::Cast(Value* value, DataType type) {
  if (value == nullptr || value->type.element == type) return value;
  return Add(op::kCast, {value}, {.to = type});
}

Value* Decomposer::Widened(Value* value) {
  if (value == nullptr) return nullptr;
  const DataType type = value->type.element;
  return type == DataType::kF16 || type == DataType::kBF16 ? Cast(value, DataType::kF32) : value;
}

Value* Decomposer::SizeOfAxis(Value* value, int64_t axis) {
  ShapeParams range{.start = axis};
  if (axis != -1 && axis < kMaxRank) range.end = axis + 1;
  return Add(op::kShape, {value}, range);
}

Value* Decomposer::SizesOfAxes(Value* value, int64_t start, int64_t end) {
  return Add(op::kShape, {value}, {.start = start, .end = end});
}

Value* Decomposer::Concat(std::vector<Value*> parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : Add(op::kConcat, std::move(parts), {.axis = axis});
}

Value* Decomposer::Reshape(Value* value, DimSpan dims) {
  if (value->constant && CheckDims(value->type.element, dims).ok() && ElementCount(dims) > 0 &&
      ElementCount(dims) == value->constant.count()) {
    return AddConstant(value->constant.Reshaped(dims));
  }
  return Add(op::kReshape, {value, Ints(dims)});
}

Value* Decomposer::ReshapeTo(Value* value, std::vector<Value*> sizes) {
  return Add(op::kReshape, {value, Concat(std::move(sizes))}, {.allowzero = true});
}

Value* Decomposer::ReshapeLike(Value* value, Value* model) {
  const std::optional<Dims> dims = model->dims();
  return ReshapeTo(value, {dims ? Ints(*dims) : Add(op::kShape, {model})});
}

Value* Decomposer::AsColumn(Value* value) {
  if (value->rank() >= 0) return value->rank() == 1 ? Unsqueeze(value, {1}) : value;
  Value* sizes = Add(op::kShape, {value});
  Value* is_vector = Cast(Add(op::kEqual, {Add(op::kShape, {sizes}), Ints({1})}), DataType::kI64);
  return ReshapeTo(value, {sizes, Slice(Ints({1}), 0, Ints({0}), is_vector)});
}

Value* Decomposer::Slice(Value* value, int64_t axis, Value* start, Value* end) {
  return Add(op::kSlice, {value, start, end, Ints({axis})});
}

Value* Decomposer::RotateAxes(Value* value, int64_t start, int64_t middle, int64_t end) {
  if (const int64_t rank = value->rank(); rank >= 0) {
    Dims order = AllAxes(rank);
    const auto place = [&](int64_t bound) {
      return order.begin() + std::clamp<int64_t>(WrapAxis(bound, rank), 0, rank);
    };
    if (place(start) < place(middle) && place(middle) < place(end)) {
      std::rotate(place(start), place(middle), place(end));
    }
    return Transpose(value, order);
  }
  // Each run of axes becomes one axis for the Transpose.
  Value* before = SizesOfAxes(value, 0, start);
  Value* first = SizesOfAxes(value, start, middle);
  Value* second = SizesOfAxes(value, middle, end);
  Value* after = SizesOfAxes(value, end);
  Value* runs = ReshapeTo(value, {Count(before), Count(first), Count(second), Count(after)});
  return ReshapeTo(Transpose(runs, {0, 2, 1, 3}), {before, second, first, after});
}

Value* Decomposer::Reversed(Value* value, int64_t axis) {
  return Add(op::kSlice, {value, Ints({-1}), Ints({std::numeric_limits<int64_t>::min()}),
                          Ints({axis}), Ints({-1})});
}

Value* Decomposer::Pick(Value* value, int64_t axis, int64_t index) {
  return Add(op::kGather, {value, AddConstant(Tensor::Of<int64_t>({}, {index}))}, {.axis = axis});
}

Value* Decomposer::Iota(Value* size) {
  return Add(op::kRange, {Scalar(DataType::kI64, 0), AsScalar(size), Scalar(DataType::kI64, 1)});
}

bool IsSingle(const Value* value) { return value->type.shape && Product(*value->type.shape) == 1; }

absl::Status CheckRank(const Value* value, absl::string_view what, int64_t least, int64_t most) {
  if (value->rank() < 0) return Unsupported("the rank of ", what, " must be known before the run");
  if (value->rank() >= least && value->rank() <= most) return absl::OkStatus();
  return Invalid(what, " is ", ToString(value->type), ", and needs ", least,
                 most > least ? absl::StrCat(" to ", most) : "", " axes");
}

}  // namespace strop::onnx
