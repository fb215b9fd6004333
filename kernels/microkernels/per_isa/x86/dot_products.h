// x86's exact integer dot products, which Highway lacks. They are in assembly because, given the
// intrinsics, GCC copies the accumulators between registers on every step.
#pragma once

#include "kernels/microkernels/per_isa/vector.h"

#if defined(__AVX512VNNI__)
#define STROP_VNNI ""
#elif defined(__AVXVNNI__)
#define STROP_VNNI "%{vex%} "
#endif

namespace strop::simd::STROP_SIMD_ISA {

#ifdef STROP_VNNI
inline constexpr bool kHasVnni = true;

// Adds four products of a uint8 and an int8 to each lane.
template <typename Vector>
HWY_INLINE Vector AddQuadProducts(Vector unsigned_bytes, Vector signed_bytes, Vector sum) {
  asm(STROP_VNNI "vpdpbusd %2, %1, %0"
      : "+v"(sum.raw)
      : "v"(unsigned_bytes.raw), "vm"(signed_bytes.raw));
  return sum;
}
#else
inline constexpr bool kHasVnni = false;
#endif

// Adds two products of int16s to each lane.
template <typename Vector>
HWY_INLINE Vector AddPairProducts(Vector a, Vector b, Vector sum) {
#if defined(STROP_VNNI)
  asm(STROP_VNNI "vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  return sum;
#elif HWY_ARCH_WASM
  return sum + Vector{wasm_i32x4_dot_i16x8(a.raw, b.raw)};
#elif HWY_TARGET == HWY_SSE4
  return sum + Vector{_mm_madd_epi16(a.raw, b.raw)};
#else
  Vector products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(products.raw)
      : "v"(a.raw), "vm"(b.raw));
  return sum;
#endif
}

}  // namespace strop::simd::STROP_SIMD_ISA
