// Requantizes four vectors of accumulators to one of bytes. It gives what Rounder does, but clamps
// after narrowing, where one instruction serves all four.
#pragma once

#ifndef __wasm__
#include <immintrin.h>
#endif

#include "kernels/microkernels/per_isa/requantize.h"

namespace strop::simd::STROP_SIMD_ISA {

// For vectors of kBytes bytes.
template <int kBytes>
class ByteRounder {
 public:
  using Bytes = hn::Vec<hn::FixedTag<uint8_t, kBytes>>;
  using Scaled = hn::Vec<hn::FixedTag<float, kBytes / 4>>;

  HWY_INLINE explicit ByteRounder(const Packing& packing)
      : limit_(packing.may_overflow ? &packing.high : nullptr),
        minus_low_(Repeated<Shorts>(packing.minus_low)),
        range_(Repeated<Bytes>(packing.range)),
        least_(Repeated<Bytes>(packing.least)) {}

  // Each 16 bytes of the result come from the same 16 bytes of the four.
  HWY_INLINE Bytes ByBlocks(Scaled a, Scaled b, Scaled c, Scaled d) const {
    // What is too large for int32 would be converted to the lowest one.
    if (HWY_UNLIKELY(limit_ != nullptr)) {
      const Scaled high = hn::Set(hn::DFromV<Scaled>(), *limit_);
      a = hn::Min(a, high);
      b = hn::Min(b, high);
      c = hn::Min(c, high);
      d = hn::Min(d, high);
    }
    return hn::Min(Narrowed(hn::SaturatedAdd(Rounded(a, b), minus_low_),
                            hn::SaturatedAdd(Rounded(c, d), minus_low_)),
                   range_) +
           least_;
  }

  // Each of the four gives a quarter of the result.
  HWY_INLINE Bytes InOrder(Scaled a, Scaled b, Scaled c, Scaled d) const {
    const Bytes bytes = ByBlocks(a, b, c, d);
#if HWY_ARCH_X86
    if constexpr (kBytes == 64) {
      const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
      return Bytes{_mm512_permutexvar_epi32(order, bytes.raw)};
    } else if constexpr (kBytes == 32) {
      return Bytes{
          _mm256_permutevar8x32_epi32(bytes.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
    }
#endif
    return bytes;
  }

 private:
  using Shorts = hn::Vec<hn::FixedTag<int16_t, kBytes / 2>>;

  template <typename Vector>
  static HWY_INLINE Vector Repeated(uint32_t bits) {
    return hn::BitCast(hn::DFromV<Vector>(), hn::Set(hn::FixedTag<uint32_t, kBytes / 4>(), bits));
  }

#if HWY_ARCH_WASM
  // Its conversion to integers takes several instructions. With kRoundingShift added, a float's
  // bits are a monotonic function of it, and exact well beyond int16. Only a negative sum must be
  // caught.
  static HWY_INLINE Shorts Rounded(Scaled a, Scaled b) {
    const auto whole = [](Scaled x) {
      const Ints bits = hn::BitCast(kInts, x + Splat(kRoundingShift));
      return hn::Max(bits, SplatInt(0)) - SplatInt(kRoundingShiftBits);
    };
    return Shorts{wasm_i16x8_narrow_i32x4(whole(a).raw, whole(b).raw)};
  }

  static HWY_INLINE Bytes Narrowed(Shorts a, Shorts b) {
    return Bytes{wasm_u8x16_narrow_i16x8(a.raw, b.raw)};
  }
#else
  static HWY_INLINE Shorts Rounded(Scaled a, Scaled b) {
    if constexpr (kBytes == 64) {
      return Shorts{_mm512_packs_epi32(_mm512_cvtps_epi32(a.raw), _mm512_cvtps_epi32(b.raw))};
    } else if constexpr (kBytes == 32) {
      return Shorts{_mm256_packs_epi32(_mm256_cvtps_epi32(a.raw), _mm256_cvtps_epi32(b.raw))};
    } else {
      return Shorts{_mm_packs_epi32(_mm_cvtps_epi32(a.raw), _mm_cvtps_epi32(b.raw))};
    }
  }

  static HWY_INLINE Bytes Narrowed(Shorts a, Shorts b) {
    if constexpr (kBytes == 64) {
      return Bytes{_mm512_packus_epi16(a.raw, b.raw)};
    } else if constexpr (kBytes == 32) {
      return Bytes{_mm256_packus_epi16(a.raw, b.raw)};
    } else {
      return Bytes{_mm_packus_epi16(a.raw, b.raw)};
    }
  }
#endif

  // Null unless Packing::may_overflow.
  const float* limit_;
  Shorts minus_low_;
  Bytes range_;
  Bytes least_;
};

// One of kParts equal parts of a vector. `index` must be a constant after unrolling.
template <int kParts, typename Vector>
HWY_INLINE auto PartOf(Vector bytes, int index) {
  if constexpr (kParts == 1) {
    return bytes;
#if HWY_TARGET == HWY_AVX3
  } else if constexpr (kParts == 4) {
    return hn::Vec128<uint8_t>{index == 0   ? _mm512_castsi512_si128(bytes.raw)
                               : index == 1 ? _mm512_extracti32x4_epi32(bytes.raw, 1)
                               : index == 2 ? _mm512_extracti32x4_epi32(bytes.raw, 2)
                                            : _mm512_extracti32x4_epi32(bytes.raw, 3)};
#endif
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return PartOf<kParts / 2>(
        index < kParts / 2 ? hn::LowerHalf(half, bytes) : hn::UpperHalf(half, bytes),
        index % (kParts / 2));
  }
}

}  // namespace strop::simd::STROP_SIMD_ISA
