#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "schema/support/bytes.h"
#include "schema/tensor/dims.h"
#include "schema/tensor/elements.h"

namespace strop {

// Dense row-major elements, aligned at least to their size. Copies share the bytes.
// All sizes given here must have passed CheckDims.
class Tensor {
 public:
  Tensor() = default;
  // `bytes` has exactly the right size and alignment.
  Tensor(DataType type, DimSpan dims, Bytes bytes);

  // Uninitialised. Fill it through mutable_data() before sharing it.
  static Tensor Allocate(DataType type, DimSpan dims);
  static Tensor Zeros(DataType type, DimSpan dims);
  // `value`, converted to `type`.
  static Tensor Scalar(DataType type, double value);

  template <typename T>
  static Tensor Of(DimSpan dims, const std::vector<T>& values) {
    Tensor tensor = Allocate(DataTypeOf<T>(), dims);
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
    return tensor;
  }
  // A one-dimensional int64 tensor.
  static Tensor OfInts(DimSpan values);

  DataType type() const { return type_; }
  const Dims& dims() const { return dims_; }
  int64_t count() const { return ElementCount(dims_); }
  const Bytes& bytes() const { return bytes_; }

  template <typename T = void>
  const T* data() const {
    return static_cast<const T*>(static_cast<const void*>(bytes_.data()));
  }
  // Only for tensors that were allocated, never for mapped ones.
  template <typename T = void>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }

  template <typename Wide>
  ElementReader<Wide> Read() const {
    return {type_, data()};
  }
  std::vector<double> ToDoubles() const;
  std::vector<int64_t> ToInts() const;

  // The same bytes; the element count must not change.
  Tensor Reshaped(DimSpan dims) const { return {type_, dims, bytes_}; }

  // Same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DataType type_ = DataType::kF32;
  Dims dims_ = {0};
  Bytes bytes_;
};

}  // namespace strop
