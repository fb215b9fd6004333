#include "schema/formats/tflite/tensors.h"

#include <array>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"

#include "schema/formats/tflite/scaling.h"
#include "schema/formats/tflite/sparse.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::tflite {
namespace {

constexpr int64_t kDynamicInSignature = -1;

constexpr auto kElementTypes = std::to_array<std::pair<wire::ElementType, DataType>>({
    {wire::ElementType::FLOAT32, DataType::kF32},    {wire::ElementType::FLOAT16, DataType::kF16},
    {wire::ElementType::BFLOAT16, DataType::kBF16},  {wire::ElementType::FLOAT64, DataType::kF64},
    {wire::ElementType::INT8, DataType::kI8},        {wire::ElementType::INT16, DataType::kI16},
    {wire::ElementType::INT32, DataType::kI32},      {wire::ElementType::INT64, DataType::kI64},
    {wire::ElementType::UINT8, DataType::kU8},       {wire::ElementType::UINT16, DataType::kU16},
    {wire::ElementType::UINT32, DataType::kU32},     {wire::ElementType::UINT64, DataType::kU64},
    {wire::ElementType::BOOL, DataType::kBool},      {wire::ElementType::COMPLEX64, DataType::kF32},
    {wire::ElementType::COMPLEX128, DataType::kF64}, {wire::ElementType::INT2, DataType::kI8},
    {wire::ElementType::INT4, DataType::kI8},        {wire::ElementType::UINT4, DataType::kU8},
    {wire::ElementType::RESOURCE, kHandleType},
});

// The first element is in the lowest bits of the first byte.
absl::StatusOr<Constant> Unpacked(int bits, DataType type, DimSpan dims, Bytes bytes) {
  const int64_t per_byte = CHAR_BIT / bits;
  STROP_ASSIGN_OR_RETURN(
      Constant packed, Constant::FromFile(DataType::kU8, {CeilDivide(ElementCount(dims), per_byte)},
                                          std::move(bytes)));
  const int sign = type == DataType::kI8 ? 1 << (bits - 1) : 0;
  const auto unpack = [=](absl::Span<const Tensor> sources, Tensor& result) {
    const auto* from = sources[0].data<uint8_t>();
    auto* to = result.mutable_data<uint8_t>();
    for (int64_t i = 0, count = result.count(); i < count; ++i) {
      const int64_t bit = i * bits;
      const int field = (from[bit / CHAR_BIT] >> (bit % CHAR_BIT)) & ((1 << bits) - 1);
      to[i] = static_cast<uint8_t>((field ^ sign) - sign);
    }
  };
  return Constant::Derived(type, dims, {std::move(packed)}, unpack);
}

}  // namespace

int PackedBits(wire::ElementType type) {
  if (type == wire::ElementType::INT4 || type == wire::ElementType::UINT4) return 4;
  return type == wire::ElementType::INT2 ? 2 : 0;
}

std::string ElementTypeName(wire::ElementType type) {
  const std::string name = absl::AsciiStrToLower(wire::EnumNameElementType(type));
  return name.empty() ? absl::StrCat(static_cast<int>(type)) : name;
}

absl::StatusOr<DataType> ReadElementType(wire::ElementType type) {
  for (const auto& [stored, ours] : kElementTypes) {
    if (stored == type) return ours;
  }
  return Unsupported("the element type ", ElementTypeName(type), " is not supported");
}

std::string TensorName(const wire::Subgraph& subgraph, int64_t index) {
  const wire::Tensor* tensor = ItemAt(subgraph.tensors(), index);
  const std::string name = tensor == nullptr ? "" : Text(tensor->name());
  return name.empty() ? absl::StrCat("tensor_", index) : name;
}

Dims SuggestedDims(const wire::Tensor& tensor) {
  Dims dims = Items(tensor.shape());
  if (IsComplex(tensor.type())) dims.push_back(2);
  return dims;
}

absl::StatusOr<DataType> CheckTensor(const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const DataType element, ReadElementType(tensor.type()));
  STROP_RETURN_IF_ERROR(CheckDims(element, SuggestedDims(tensor)));
  const int64_t free_rank = Count(tensor.free_shape());
  if (free_rank > 0 && free_rank != Count(tensor.shape())) {
    return Invalid("its shape has ", Count(tensor.shape()), " axes, and its shape signature ",
                   free_rank);
  }
  STROP_RETURN_IF_ERROR(CheckScaling(tensor, element));
  return element;
}

absl::StatusOr<TensorType> ReadTensorType(const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const DataType element, CheckTensor(tensor));
  const Dims dims = SuggestedDims(tensor);
  const Dims free_shape = Items(tensor.free_shape());
  TensorType type{element, ToShape(dims)};
  for (size_t axis = 0; axis < free_shape.size(); ++axis) {
    if (free_shape[axis] == kDynamicInSignature) (*type.shape)[axis] = Dim::Unknown();
  }
  STROP_ASSIGN_OR_RETURN(const std::optional<Scaling> scaling, ReadScaling(tensor, element));
  if (scaling && kQuantizedTypes.Contains(element)) {
    Quantization quantization{scaling->scales, scaling->zero_points};
    if (!scaling->dims.empty()) quantization.axis = dims.size() - scaling->dims.size();
    type.quantization = std::make_shared<const Quantization>(std::move(quantization));
  }
  return type;
}

SourceTensor DescribeTensor(const wire::Subgraph& subgraph, int32_t index) {
  const wire::Tensor& tensor = *subgraph.tensors()->Get(index);
  SourceTensor described{.index = index,
                         .name = Text(tensor.name()),
                         .shape = Items(tensor.shape()),
                         .shape_signature = Items(tensor.free_shape()),
                         .is_complex = IsComplex(tensor.type()),
                         .is_variable = tensor.is_variable()};
  if (const wire::Quantization* stored = tensor.quantization();
      stored && Count(stored->scales()) > 0) {
    described.quantization = {Items(stored->scales()), Items(stored->zero_points()),
                              stored->axis()};
  }
  return described;
}

absl::StatusOr<Constant> ReadConstant(const ModelFile& file, const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const DataType type, CheckTensor(tensor));
  if (tensor.type() == wire::ElementType::RESOURCE) return Constant();
  if (tensor.external_buffer() != 0) {
    return Unsupported("its contents are in another file, which is not supported for TFLite");
  }
  STROP_ASSIGN_OR_RETURN(Bytes bytes, file.Buffer(tensor.buffer()));
  const Dims dims = SuggestedDims(tensor);
  const int bits = PackedBits(tensor.type());
  if (tensor.sparsity() != nullptr) {
    if (bits != 0)
      return Unsupported("sparse ", ElementTypeName(tensor.type()), " is not supported");
    return ReadSparse(file.bytes(), *tensor.sparsity(), type, dims, bytes);
  }
  if (bytes.size() == 0) {
    return ElementCount(dims) == 0 ? Constant(Tensor::Zeros(type, dims)) : Constant();
  }
  // A buffer may be longer than its tensor.
  const int64_t count = ElementCount(dims);
  const uint64_t needed =
      bits != 0 ? CeilDivide(count * bits, int64_t{CHAR_BIT}) : count * SizeOf(type);
  if (bytes.size() > needed) bytes = bytes.Slice(0, needed);
  return bits != 0 ? Unpacked(bits, type, dims, std::move(bytes))
                   : Constant::FromFile(type, dims, std::move(bytes));
}

absl::StatusOr<Constant> ReadInitialState(const ModelFile& file, const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const TensorType type, ReadTensorType(tensor));
  STROP_ASSIGN_OR_RETURN(const Bytes bytes, file.Buffer(tensor.buffer()));
  if (bytes.size() > 0) return Invalid("it is a variable, and has constant contents");
  const bool starts_at_zero_point = type.element == DataType::kI8 && type.quantization;
  const auto fill =
      static_cast<int8_t>(starts_at_zero_point ? type.quantization->zero_points[0] : 0);
  return Constant::Derived(type.element, SuggestedDims(tensor), {},
                           [fill](absl::Span<const Tensor>, Tensor& state) {
                             std::fill_n(state.mutable_data<int8_t>(), state.bytes().size(), fill);
                           });
}

}  // namespace strop::tflite
