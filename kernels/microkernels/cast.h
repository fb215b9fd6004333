// The interface of the microkernels that cast to and from float32. They are null on Arm, whose
// baseline vectors are its widest.
#pragma once

#include <cstdint>

namespace strop::simd {

enum class CastType : uint8_t { kBool, kU8, kI8, kI32, kF16, kBF16 };

// Each takes a multiple of the table's lanes. It returns false, and leaves `y` in any state, where
// its instructions may differ from Cast: for a NaN, or a number that is no int32's.
struct CastMicrokernels {
  bool (*to_floats)(CastType from, const void* x, float* y, int64_t count);
  bool (*from_floats)(const float* x, CastType to, void* y, int64_t count);
};

}  // namespace strop::simd
