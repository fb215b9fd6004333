// WebAssembly has a dot product only for int16. So the four bytes of a k-group are widened in
// place, as the even two and the odd two.
#pragma once

#include "kernels/microkernels/per_isa/x86/dot_products.h"

namespace strop::simd::STROP_SIMD_ISA {

struct BytePairs {
  Ints even;
  Ints odd;
};

HWY_INLINE BytePairs SignedPairs(Ints bytes) {
  return {Ints{wasm_i16x8_shr(wasm_i16x8_shl(bytes.raw, 8), 8)},
          Ints{wasm_i16x8_shr(bytes.raw, 8)}};
}

HWY_INLINE BytePairs UnsignedPairs(Ints bytes) {
  return {hn::And(bytes, SplatInt(0x00FF00FF)), Ints{wasm_u16x8_shr(bytes.raw, 8)}};
}

// Adds four products to each lane.
HWY_INLINE Ints AddKGroupProducts(const BytePairs& a, const BytePairs& b, Ints sum) {
  return AddPairProducts(a.odd, b.odd, AddPairProducts(a.even, b.even, sum));
}

// Four bytes, in every lane.
HWY_INLINE Ints LoadInEveryLane(const char* data) { return Ints{wasm_v128_load32_splat(data)}; }

}  // namespace strop::simd::STROP_SIMD_ISA
