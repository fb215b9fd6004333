// What a file's tensor says about itself. Errors leave it to the caller to name the tensor.
#pragma once

#include <string>

#include "schema/formats/tflite/model_file.h"
#include "schema/tensor/constant.h"
#include "schema/tensor/tensor_type.h"

namespace strop::tflite {

// Made up from the index if the file has none.
std::string TensorName(const wire::Subgraph& subgraph, int64_t index);

// The element type, and the shape with its free sizes unknown. Refuses quantized tensors and
// variables, so that nothing can take them for plain numbers.
absl::StatusOr<TensorType> ReadTensorType(const wire::Tensor& tensor);

// The contents, or no constant if the file has none.
absl::StatusOr<Constant> ReadConstant(const ModelFile& file, const wire::Tensor& tensor);

}  // namespace strop::tflite
