// Vectorized requantization, bit for bit as schema/ops/quantized/quantized.h defines it, on
// integers that are held in floats. An output may be the same memory as an input.
#pragma once

#include "kernels/common/float4.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {

// Saturation::Apply. The bounds are integers, so clamping before rounding gives the same result.
inline Float4 Saturate(Float4 scaled, Float4 zero_point, Float4 min, Float4 max) {
  // Floats of this size have no fraction, so adding it rounds to an integer, with ties to even.
  constexpr float kRounder = 0x1.8p23F;
  const Float4 number = Select(IsNumber(scaled), scaled, 0);
  return Clamp(number, min - zero_point, max - zero_point) + kRounder - kRounder + zero_point;
}

inline auto SaturatingTo(const Saturation& range) {
  return [zero_point = Float4(range.zero_point), min = Float4(range.min), max = Float4(range.max)](
             Float4 scaled) { return Saturate(scaled, zero_point, min, max); };
}

void ApplySaturation(const Saturation& saturation, const float* scaled, float* y, int64_t count);
void AddQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                       int64_t count);

}  // namespace strop
