// What a file's tensor says about itself. Errors leave it to the caller to name the tensor.
#pragma once

#include <string>

#include "schema/formats/tflite/model_file.h"
#include "schema/graph/source_subgraph.h"
#include "schema/tensor/constant.h"
#include "schema/tensor/tensor_type.h"

namespace strop::tflite {

// A resource is the number of its variable.
inline constexpr DataType kHandleType = DataType::kI32;

// Complex numbers are floats, with one more axis at the end for the two parts.
inline bool IsComplex(wire::ElementType type) {
  return type == wire::ElementType::COMPLEX64 || type == wire::ElementType::COMPLEX128;
}

// The width of an element that is narrower than a byte, or 0. Each gets a byte when it is read.
int PackedBits(wire::ElementType type);

// "complex64".
std::string ElementTypeName(wire::ElementType type);
absl::StatusOr<DataType> ReadElementType(wire::ElementType type);

// Made up from the index if the file has none.
std::string TensorName(const wire::Subgraph& subgraph, int64_t index);

// Concrete even where the model is dynamic.
Dims SuggestedDims(const wire::Tensor& tensor);

// Fails where ReadTensorType would, and gives only the element type.
absl::StatusOr<DataType> CheckTensor(const wire::Tensor& tensor);
// The element type, the shape with its dynamic dimensions unknown, and the quantization.
absl::StatusOr<TensorType> ReadTensorType(const wire::Tensor& tensor);

// The tensor must exist.
SourceTensor DescribeTensor(const wire::Subgraph& subgraph, int32_t index);

// The contents, or no constant if the file has none.
absl::StatusOr<Constant> ReadConstant(const ModelFile& file, const wire::Tensor& tensor);

// What a tensor that is marked as a variable holds before the first run.
absl::StatusOr<Constant> ReadInitialState(const ModelFile& file, const wire::Tensor& tensor);

}  // namespace strop::tflite
