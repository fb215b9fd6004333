#include "schema/formats/tflite/tensors.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"

#include "schema/formats/tflite/sparse.h"

namespace strop::tflite {
namespace {

constexpr int64_t kFreeSize = -1;

constexpr auto kElementTypes = std::to_array<std::pair<wire::ElementType, DataType>>({
    {wire::ElementType::FLOAT32, DataType::kF32},
    {wire::ElementType::FLOAT16, DataType::kF16},
    {wire::ElementType::BFLOAT16, DataType::kBF16},
    {wire::ElementType::FLOAT64, DataType::kF64},
    {wire::ElementType::INT8, DataType::kI8},
    {wire::ElementType::INT16, DataType::kI16},
    {wire::ElementType::INT32, DataType::kI32},
    {wire::ElementType::INT64, DataType::kI64},
    {wire::ElementType::UINT8, DataType::kU8},
    {wire::ElementType::UINT16, DataType::kU16},
    {wire::ElementType::UINT32, DataType::kU32},
    {wire::ElementType::UINT64, DataType::kU64},
    {wire::ElementType::BOOL, DataType::kBool},
});

absl::StatusOr<DataType> ReadElementType(wire::ElementType type) {
  for (const auto& [stored, ours] : kElementTypes) {
    if (stored == type) return ours;
  }
  const std::string name = absl::AsciiStrToLower(wire::EnumNameElementType(type));
  return Unsupported("the element type ",
                     name.empty() ? absl::StrCat(static_cast<int>(type)) : name,
                     " is not supported");
}

// Most files give every tensor a quantization table, so its presence says nothing.
bool HasScales(const wire::Quantization* quantization) {
  return quantization != nullptr && (Count(quantization->scales()) > 0 ||
                                     quantization->scheme_type() != wire::QuantizationScheme::NONE);
}

}  // namespace

std::string TensorName(const wire::Subgraph& subgraph, int64_t index) {
  const wire::Tensor* tensor = ItemAt(subgraph.tensors(), index);
  const std::string name = tensor == nullptr ? "" : Text(tensor->name());
  return name.empty() ? absl::StrCat("tensor_", index) : name;
}

absl::StatusOr<TensorType> ReadTensorType(const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const DataType element, ReadElementType(tensor.type()));
  if (IsInteger(element) && HasScales(tensor.quantization())) {
    return Unsupported("it is quantized (", NameOf(element),
                       "), and quantized TFLite tensors are not supported");
  }
  if (tensor.is_variable()) return Unsupported("it is a variable, and those are not supported");

  const Dims dims = Items(tensor.shape());
  STROP_RETURN_IF_ERROR(CheckDims(element, dims));
  const Dims free_shape = Items(tensor.free_shape());
  if (!free_shape.empty() && free_shape.size() != dims.size()) {
    return Invalid("its shape has ", dims.size(), " axes, and its shape signature ",
                   free_shape.size());
  }
  Shape shape = ToShape(dims);
  for (size_t axis = 0; axis < free_shape.size(); ++axis) {
    if (free_shape[axis] == kFreeSize) shape[axis] = Dim::Unknown();
  }
  return TensorType{element, std::move(shape)};
}

absl::StatusOr<Constant> ReadConstant(const ModelFile& file, const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(const TensorType type, ReadTensorType(tensor));
  if (tensor.external_buffer() != 0) {
    return Unsupported("its contents are in another file, which is not supported for TFLite");
  }
  STROP_ASSIGN_OR_RETURN(Bytes bytes, file.Buffer(tensor.buffer()));
  const Dims dims = Items(tensor.shape());
  if (tensor.sparsity() != nullptr) {
    return ReadSparse(file.bytes(), *tensor.sparsity(), type.element, dims, bytes);
  }
  if (bytes.size() > 0) return Constant::FromFile(type.element, dims, std::move(bytes));
  return ElementCount(dims) == 0 ? Constant(Tensor::Zeros(type.element, dims)) : Constant();
}

}  // namespace strop::tflite
