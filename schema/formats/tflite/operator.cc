#include "schema/formats/tflite/operator.h"

#include <array>

#include "schema/formats/tflite/tensors.h"
#include "schema/ops/ops.h"
#include "schema/tensor/layout.h"

namespace strop::tflite {
namespace {

absl::Status NotFixed(absl::string_view what) {
  return Unsupported(what, " must be known before the model runs");
}

}  // namespace

std::optional<int64_t> FixedSize(const Value& value, int64_t axis) {
  if (axis < 0) axis += value.rank();
  if (axis < 0 || axis >= value.rank()) return std::nullopt;
  const Dim& size = (*value.type.shape)[axis];
  return size.is_constant() ? std::optional(size.value()) : std::nullopt;
}

std::optional<Dims> FixedContents(const Value& value) {
  if (!IsInteger(value.type.element)) return std::nullopt;
  if (!value.constant) return value.elements ? ToDims(*value.elements) : std::nullopt;
  const std::vector<int64_t> contents = value.constant.Load().ToInts();
  return Dims(contents.begin(), contents.end());
}

Dims Steps(int64_t begin, int64_t end, int64_t step) {
  Dims steps;
  for (int64_t i = begin; i < end; i += step) steps.push_back(i);
  return steps;
}

Dims Chain(std::initializer_list<DimSpan> lists) {
  Dims all;
  for (const DimSpan list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

const void* EmptyTable() {
  // A vtable with no fields (only its own size and the table's), then the table's offset back to
  // it.
  alignas(int32_t) static constexpr std::array<uint8_t, 8> kBytes = {4, 0, 4, 0, 4, 0, 0, 0};
  return &kBytes[sizeof(int32_t)];
}

Operator::Operator(Scope& scope, const wire::Subgraph& subgraph, const wire::Operator& stored,
                   std::string name, std::vector<Value*> inputs)
    : Builder(scope.graph()),
      scope_(scope),
      subgraph_(subgraph),
      stored_(stored),
      name_(std::move(name)),
      inputs_(std::move(inputs)) {
  SetOrigin(name_);
}

const wire::Tensor& Operator::StoredInput(size_t index) const {
  return *subgraph_.tensors()->Get(stored_.inputs()->Get(index));
}

const wire::Tensor& Operator::StoredOutput(size_t index) const {
  return *subgraph_.tensors()->Get(stored_.outputs()->Get(index));
}

DataType Operator::output_type(size_t index) const {
  return *ReadElementType(StoredOutput(index).type());
}

std::optional<Scaling> Operator::ScalingOf(const flatbuffers::Vector<int32_t>* tensors,
                                           size_t index) const {
  if (std::cmp_greater_equal(index, Count(tensors))) return std::nullopt;
  const wire::Tensor* tensor = ItemAt(subgraph_.tensors(), tensors->Get(index));
  return tensor == nullptr ? std::nullopt : *ReadScaling(*tensor, *ReadElementType(tensor->type()));
}

Value* Operator::RealInput(size_t index) {
  if (input(index) == nullptr || !kQuantizedTypes.Contains(type(index))) return input(index);
  const std::optional<Scaling> quantized = scaling(index);
  return quantized ? quantized->Dequantize(*this, input(index)) : input(index);
}

Value* Operator::InputAtOutputScale(size_t index) {
  const std::optional<Scaling> output = output_scaling();
  const bool alike = input(index) != nullptr && type(index) == output_type() &&
                     kQuantizedTypes.Contains(type(index));
  return alike && output && output->dims.empty() ? output->Dequantize(*this, input(index))
                                                 : RealInput(index);
}

absl::StatusOr<Value*> Operator::AsIndexOutput(Value* indices, wire::ElementType in_options,
                                               size_t index) {
  const wire::ElementType declared = StoredOutput(index).type();
  // FLOAT32 is what an option that was never set reads as.
  if (in_options != declared && in_options != wire::ElementType::FLOAT32) {
    return Invalid("output ", index, " is declared as ", ElementTypeName(declared),
                   ", but its options make it ", ElementTypeName(in_options));
  }
  return Cast(indices, output_type(index));
}

bool Operator::IsComplexInput(size_t index) const {
  return input(index) != nullptr && IsComplex(StoredInput(index).type());
}

Value* Operator::ComplexPart(Value* complex, int64_t part) {
  return Add(op::kGather, {complex, Scalar(DataType::kI64, static_cast<double>(part))},
             {.axis = -1});
}

Value* Operator::Complex(Value* real, Value* imaginary) {
  return Add(op::kConcat, {Unsqueeze(real, {-1}), Unsqueeze(imaginary, {-1})}, {.axis = -1});
}

absl::StatusOr<int64_t> Operator::Rank(size_t index) const {
  if (input(index)->rank() >= 0) return input(index)->rank();
  const wire::Tensor& tensor = StoredInput(index);
  if (tensor.has_rank() || Count(tensor.shape()) > 0) return Count(tensor.shape());
  return NotFixed(absl::StrCat("the rank of ", Quoted(input(index)->name)));
}

absl::StatusOr<int64_t> Operator::ElementCountOf(size_t index, absl::string_view what) const {
  const std::optional<Dims> dims = input(index)->dims();
  if (!dims) return NotFixed(absl::StrCat("the length of ", what));
  // Only lists with an entry or two per axis are asked about.
  if (ElementCount(*dims) > 2 * kMaxRank) {
    return Invalid(what, " has ", ElementCount(*dims), " entries, which is too many");
  }
  return ElementCount(*dims);
}

absl::StatusOr<Dims> Operator::FixedInts(size_t index, absl::string_view what) const {
  if (!IsInteger(type(index))) return Invalid(what, " is ", NameOf(type(index)), ", not integer");
  STROP_RETURN_IF_ERROR(ElementCountOf(index, what).status());
  std::optional<Dims> contents = FixedContents(*input(index));
  if (!contents) return NotFixed(what);
  return *std::move(contents);
}

absl::StatusOr<int64_t> Operator::FixedAxis(size_t index) const {
  STROP_ASSIGN_OR_RETURN(const Dims axes, FixedInts(index, "the axis"));
  if (axes.size() != 1) return Invalid("it needs one axis, and has ", axes.size());
  return axes.front();
}

absl::Status Operator::CheckFloatInput() const {
  if (IsFloat(type()) || scaling(0)) return absl::OkStatus();
  return Unsupported(Quoted(input()->name), " is ", NameOf(type()),
                     " with no scale, and only floats and quantized numbers are supported");
}

Value* Operator::Calculate(OpId op, std::vector<Value*> inputs, Params params) {
  Value* result = Add(op, std::move(inputs), std::move(params));
  if (!status().ok() || result->type.element != DataType::kI64) return result;
  const std::optional<Dims> contents = FixedContents(*result);
  const std::optional<Dims> dims = result->dims();
  if (!contents || !dims) return result;
  graph().RemoveNode(result->producer);
  return AddConstant(Tensor::OfInts(*contents).Reshaped(*dims));
}

Value* Operator::AsList(Value* value) {
  if (const std::optional<Dims> contents = FixedContents(*value)) return Ints(*contents);
  // A float is left for the operator that reads the list to refuse.
  return AsVector(IsInteger(value->type.element) ? Cast(value, DataType::kI64) : value);
}

Value* Operator::Sizes(Value* value, int64_t begin, int64_t end) {
  return Calculate(op::kShape, {value}, Params(ShapeParams{.start = begin, .end = end}));
}

Value* Operator::Size(Value* value, int64_t axis) {
  const std::optional<int64_t> size = FixedSize(*value, axis);
  return size ? Ints({*size}) : Pick(Sizes(value), {axis});
}

Value* Operator::Join(std::vector<Value*> lists) {
  if (lists.size() == 1) return lists.front();
  return lists.empty() ? Ints({})
                       : Calculate(op::kConcat, std::move(lists), Params(ConcatParams{.axis = 0}));
}

Value* Operator::Pick(Value* list, DimSpan places) {
  return Calculate(op::kGather, {list, Ints(places)});
}

Value* Operator::Iota(Value* count) {
  return Add(op::kRange, {Scalar(DataType::kI64, 0), AsScalar(count), Scalar(DataType::kI64, 1)});
}

Value* Operator::Cast(Value* value, DataType type) {
  if (value->type.element == type) return value;
  return Add(op::kCast, {value}, {.to = type});
}

Value* Operator::AsScalar(Value* value) {
  if (value->rank() == 0) return value;
  if (value->constant && value->constant.count() == 1) {
    return AddConstant(value->constant.Reshaped({}));
  }
  return Reshape(value, Ints({}));
}

Value* Operator::AsVector(Value* value) {
  return value == nullptr || value->rank() == 1 ? value : Reshape(value, Ints({-1}));
}

Value* Operator::Unsqueeze(Value* value, DimSpan axes) {
  return axes.empty() ? value : Add(op::kUnsqueeze, {value, Ints(axes)});
}

Value* Operator::Reshape(Value* value, Value* sizes) {
  return Add(op::kReshape, {value, sizes}, {.allowzero = true});
}

Value* Operator::Clip(Value* value, double low, double high) {
  const DataType type = value->type.element;
  if (kUnsignedTypes.Contains(type)) low = std::max(low, 0.0);
  return Add(op::kClip, {value, Scalar(type, low), Scalar(type, high)});
}

Value* Operator::ChannelsFirst(Value* value, int64_t rank) {
  const Dims order = Chain({{0, rank - 1}, Steps(1, rank - 1)});
  if (anticipates_passes() && value->producer != nullptr && value->rank() == rank) {
    const TransposeParams* earlier = value->producer->As(op::kTranspose);
    if (earlier != nullptr && earlier->Permutation(rank) == Inverse(order)) {
      return value->producer->input(0);
    }
  }
  return Transpose(value, order);
}

Value* Operator::ChannelsLast(Value* value, int64_t rank) {
  return Transpose(value, Chain({{0}, Steps(2, rank), {1}}));
}

Value* Operator::ReorderWeights(Value* weights, DimSpan order) {
  if (anticipates_passes() && weights->constant && weights->rank() == std::ssize(order)) {
    const Dims& dims = weights->constant.dims();
    if (SameBytes(dims, Layout(), Layout::Ordered(order))) {
      return graph().AddConstant(weights->constant.Reshaped(Permuted(dims, order)), weights->name);
    }
  }
  return Transpose(weights, order);
}

absl::StatusOr<Value*> Operator::Activate(Value* value, wire::Activation activation) {
  switch (activation) {
    case wire::Activation::None:
      return value;
    case wire::Activation::Relu:
      return Add(op::kRelu, {value});
    case wire::Activation::ClampToUnit:
      return Clip(value, -1, 1);
    case wire::Activation::Relu6:
      return Clip(value, 0, 6);
    case wire::Activation::Tanh:
      return Add(op::kTanh, {value});
  }
  return Unsupported("the fused activation ", static_cast<int>(activation), " is not supported");
}

}  // namespace strop::tflite
