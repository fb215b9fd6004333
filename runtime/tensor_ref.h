#pragma once

#include "schema/tensor/tensor.h"

namespace strop {

class Donor;

// A dense tensor that someone else owns.
struct TensorRef {
  DataType type = DataType::kF32;
  Dims dims;
  const void* data = nullptr;
  // Set if the memory may be updated in place.
  Donor* donor = nullptr;

  static TensorRef To(const Tensor& tensor) {
    return {tensor.type(), tensor.dims(), tensor.data()};
  }
  size_t byte_size() const { return ElementCount(dims) * SizeOf(type); }
  absl::string_view bytes() const { return {static_cast<const char*>(data), byte_size()}; }
};

using TensorRefs = absl::Span<const TensorRef* const>;

}  // namespace strop
