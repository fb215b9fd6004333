// Reading and writing elements of any type through one of three wide types: double, int64_t and
// uint64_t. Code that is not hot is then written once, not once per type.
#pragma once

#include <cstdint>
#include <type_traits>

#include "schema/tensor/data_type.h"

namespace strop {

float HalfToFloat(uint16_t bits);
float BFloat16ToFloat(uint16_t bits);
// Both round to nearest, ties to even.
uint16_t FloatToHalf(float value);
uint16_t FloatToBFloat16(float value);

// Conversions are those of a cast: floats are truncated to integers and integers wrap. A float
// past the range of 64 bits saturates first, and NaN gives 0. Anything but zero is true.
template <typename Wide>
Wide LoadElement(DataType type, const void* data, int64_t index);
template <typename Wide>
void StoreElement(DataType type, void* data, int64_t index, Wide value);

template <typename Wide>
class ElementReader {
 public:
  ElementReader(DataType type, const void* data) : type_(type), data_(data) {}

  Wide operator[](int64_t index) const {
    if constexpr (std::is_floating_point_v<Wide>) {
      if (type_ == DataType::kF32) return static_cast<const float*>(data_)[index];
    }
    return LoadElement<Wide>(type_, data_, index);
  }

 private:
  DataType type_;
  const void* data_;
};

template <typename Wide>
class ElementWriter {
 public:
  ElementWriter(DataType type, void* data) : type_(type), data_(data) {}

  void Set(int64_t index, Wide value) const {
    if (type_ == DataType::kF32) {
      static_cast<float*>(data_)[index] = static_cast<float>(value);
    } else {
      StoreElement(type_, data_, index, value);
    }
  }

 private:
  DataType type_;
  void* data_;
};

// Calls `body` with a zero of the wide type that holds every value of `type` exactly.
template <typename Body>
auto WithWideType(DataType type, const Body& body) {
  if (IsFloat(type)) return body(double{});
  if (type == DataType::kU64) return body(uint64_t{});
  return body(int64_t{});
}

}  // namespace strop
