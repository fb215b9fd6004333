// The steps of schema/ops/quantized/quantized.h, a vector at a time.
#pragma once

#include "kernels/simd/micro/vector.h"

namespace strop::simd::STROP_SIMD_UNIT {

// As many bytes as a vector has floats.
inline constexpr hn::Rebind<uint8_t, IntTag> kNarrowBytes;

HWY_INLINE Ints LoadCentred(const void* data, int64_t lanes, ByteFormat format) {
  const Ints bytes = hn::PromoteTo(kInts, LoadFirst(kNarrowBytes, data, lanes));
  return hn::Xor(bytes, SplatInt(format.flip)) - SplatInt(format.zero);
}

HWY_INLINE void StoreLowBytes(Ints values, void* data, int64_t lanes) {
  StoreFirst(hn::TruncateTo(kNarrowBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), values)), data,
             lanes);
}

struct Rounder {
  explicit Rounder(const Rounding& rounding)
      : low(Splat(rounding.low)),
        high(Splat(rounding.high)),
        zero_point(SplatInt(rounding.zero_point)) {}

  // The bounds are whole numbers, so clamping first changes nothing. `scaled` is not NaN.
  Ints operator()(Floats scaled) const {
    return hn::NearestInt(hn::Min(hn::Max(scaled, low), high)) + zero_point;
  }

  Floats low;
  Floats high;
  Ints zero_point;
};

// Finishes a tile of accumulators, whose rows are `vectors` apart. Row i goes to `offsets[i]` in
// the output, and its first column is channel `channel` of the epilogue's multipliers.
void RequantizeTile(const Ints* sums, int64_t vectors, const int64_t* offsets, int64_t rows,
                    int64_t channel, int64_t columns, const Epilogue& epilogue);

}  // namespace strop::simd::STROP_SIMD_UNIT
