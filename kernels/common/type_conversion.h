// Cast between the integer, float and bool types, for short runs of elements.
#pragma once

#include <array>
#include <cstddef>

#include "kernels/common/float_conversion.h"

namespace strop {

inline constexpr TypeSet kConvertibleIntegers = {DataType::kU8,  DataType::kI8,  DataType::kU16,
                                                 DataType::kI16, DataType::kI32, DataType::kI64};
inline constexpr TypeSet kConvertibleTypes =
    kSinglePrecisionOrLess | kConvertibleIntegers | TypeSet{DataType::kBool};

// The type in which kernels compute on `type`: whichever of float32, int32 and int64 holds all its
// values.
DataType WorkingTypeOf(DataType type);

inline constexpr int64_t kLongestConversion = 1024;

class ConversionBuffer {
 public:
  void* data() { return bytes_.data(); }

 private:
  alignas(16) std::array<std::byte, kLongestConversion * sizeof(int64_t)> bytes_;
};

// Converts up to kLongestConversion elements exactly as Cast does, on the calling thread. `y` may
// be `x` only if the types are equal.
void ConvertRun(DataType from, const void* x, DataType to, void* y, int64_t count);
// The same for a Cast that clamps, from floats to integers.
void ClampRun(DataType from, const void* x, DataType to, void* y, int64_t count);

}  // namespace strop
