#pragma once

#include "schema/formats/tflite/model_schema.h"
#include "schema/tensor/constant.h"

namespace strop::tflite {

// The dense form of a sparse tensor, derived when needed. Every index is checked now. `sparsity`
// lies inside `file`, and `dims` have passed CheckDims.
absl::StatusOr<Constant> ReadSparse(const Bytes& file, const wire::Sparsity& sparsity,
                                    DataType type, DimSpan dims, const Bytes& values);

}  // namespace strop::tflite
