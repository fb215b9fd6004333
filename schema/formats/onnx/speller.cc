#include "schema/formats/onnx/speller.h"

#include <algorithm>
#include <limits>

namespace strop::onnx {

Value* Speller::Cast(Value* value, DataType type) {
  if (value == nullptr || value->type.element == type) return value;
  return Add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

Value* Speller::SizeOfAxis(Value* value, int64_t axis) {
  Attributes range = {{"start", axis}};
  if (axis != -1 && axis < kMaxRank) range.Set("end", axis + 1);
  return Add("Shape", {value}, std::move(range));
}

Value* Speller::Concat(std::vector<Value*> parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : Add("Concat", std::move(parts), {{"axis", axis}});
}

Value* Speller::Reshape(Value* value, DimSpan dims) {
  if (value->constant && CheckDims(value->type.element, dims).ok() && ElementCount(dims) > 0 &&
      ElementCount(dims) == value->constant.count()) {
    return AddConstant(value->constant.Reshaped(dims));
  }
  return Add("Reshape", {value, Ints(dims)});
}

Value* Speller::ReshapeTo(Value* value, std::vector<Value*> sizes) {
  return Add("Reshape", {value, Concat(std::move(sizes))}, {{"allowzero", 1}});
}

Value* Speller::ReshapeLike(Value* value, Value* model) {
  const std::optional<Dims> dims = model->dims();
  return ReshapeTo(value, {dims ? Ints(*dims) : Add("Shape", {model})});
}

Value* Speller::Slice(Value* value, int64_t axis, Value* start, Value* end) {
  return Add("Slice", {value, start, end, Ints({axis})});
}

Value* Speller::Reversed(Value* value, int64_t axis) {
  return Add("Slice", {value, Ints({-1}), Ints({std::numeric_limits<int64_t>::min()}), Ints({axis}),
                       Ints({-1})});
}

Value* Speller::Pick(Value* value, int64_t axis, int64_t index) {
  return Add("Gather", {value, AddConstant(Tensor::Of<int64_t>({}, {index}))}, {{"axis", axis}});
}

Value* Speller::Iota(Value* size) {
  return Add("Range", {Scalar(DataType::kI64, 0), AsScalar(size), Scalar(DataType::kI64, 1)});
}

bool IsSingle(const Value* value) { return value->type.shape && Product(*value->type.shape) == 1; }

absl::Status CheckRank(const Value* value, absl::string_view what, int64_t least, int64_t most) {
  if (value->rank() < 0) return Unsupported("the rank of ", what, " must be known before the run");
  if (value->rank() >= least && value->rank() <= most) return absl::OkStatus();
  return Invalid(what, " is ", ToString(value->type), ", and needs ", least,
                 most > least ? absl::StrCat(" to ", most) : "", " axes");
}

}  // namespace strop::onnx
