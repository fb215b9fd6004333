// Vector types and helpers for all microkernels, on top of Highway. STROP_SIMD_ISA names the
// instruction set being compiled for, which has a namespace of its own.
#pragma once

// For ARMv7, GCC 12 makes four scalar comparisons of these two, on which Highway builds its own.
#if defined(__arm__) && !defined(__clang__)
#include <arm_neon.h>

#define STROP_COMPARE(instruction, a, b)                                 \
  [](float32x4_t x, float32x4_t y) __attribute__((always_inline)) {      \
    uint32x4_t mask;                                                     \
    asm(instruction ".f32 %q0, %q1, %q2" : "=w"(mask) : "w"(x), "w"(y)); \
    return mask;                                                         \
  }                                                                      \
  (a, b)
#define vcltq_f32(a, b) STROP_COMPARE("vcgt", b, a)
#define vcleq_f32(a, b) STROP_COMPARE("vcge", b, a)
#endif

#include <hwy/highway.h>

#include "kernels/microkernels/list.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled. In a template, GCC
// 12 ignores this on a range-based loop.
#define STROP_UNROLLED _Pragma("GCC unroll 32")

namespace strop::simd::STROP_SIMD_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<int32_t>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;

inline constexpr int64_t kLanes = HWY_LANES(float);
inline constexpr int64_t kVectorBytes = kLanes * 4;
inline constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3;
inline constexpr int kRegisters = kHasMasks || HWY_ARCH_ARM_A64 ? 32 : 16;
inline constexpr float kInfinity = __builtin_inff();

// Each fills its part of the table.
void AddGemmSmallN(MicrokernelTable& ukernels);
void AddBlockFloats(MicrokernelTable& ukernels);
void AddGemv(MicrokernelTable& ukernels);
void AddRowSums(MicrokernelTable& ukernels);
void AddWideningGemm(MicrokernelTable& ukernels);
void AddWinograd(MicrokernelTable& ukernels);
void AddWinograd1d(MicrokernelTable& ukernels);
void AddNarrowWeights(MicrokernelTable& ukernels);
void AddPooling(MicrokernelTable& ukernels);
void AddQuantizedPooling(MicrokernelTable& ukernels);
void AddArithmetic(MicrokernelTable& ukernels);
void AddActivationsAndStaging(MicrokernelTable& ukernels);
void AddSoftmaxAndLayerNorm(MicrokernelTable& ukernels);
void AddAttentionRows(MicrokernelTable& ukernels);
void AddAttentionPanels(MicrokernelTable& ukernels);
void AddRotary(MicrokernelTable& ukernels);
void AddQuantizedElementwise(MicrokernelTable& ukernels);
void AddDynamicQuantization(MicrokernelTable& ukernels);
void AddRequantizeSums(MicrokernelTable& ukernels);
void AddGemmInRuns(MicrokernelTable& ukernels);
void AddTranscendentals(MicrokernelTable& ukernels);
void AddReductions(MicrokernelTable& ukernels);
void AddRescaling(MicrokernelTable& ukernels);
void AddCasts(MicrokernelTable& ukernels);
void AddFft(MicrokernelTable& ukernels);
void AddResizeAndNorm(MicrokernelTable& ukernels);
void AddPeakProbes(MicrokernelTable& ukernels);

void ActivateRows(const ActivationArgs& activation, char* const* rows, int64_t row_count,
                  int64_t columns);

HWY_INLINE int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }

// pointer += step, hidden from the optimizer, which would otherwise keep the address of every load
// of an unrolled loop in a register of its own, and spill.
template <typename T>
HWY_INLINE void Advance(const T*& pointer, int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints SplatInt(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Floats ToFloats(Ints values) { return hn::ConvertTo(kFloats, values); }

template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadAs(Tag tag, const void* data) {
  return hn::LoadU(tag, static_cast<const hn::TFromD<Tag>*>(data));
}
HWY_INLINE Floats Load(const void* data) { return LoadAs(kFloats, data); }

template <typename Vector>
HWY_INLINE void Store(Vector values, void* data) {
  hn::StoreU(values, hn::DFromV<Vector>(), static_cast<hn::TFromV<Vector>*>(data));
}

// Copies fewer than kLimit bytes in a few fixed-size moves.
template <int64_t kLimit>
HWY_INLINE void CopyFew(const void* from, void* to, int64_t bytes) {
  int64_t at = 0;
  STROP_UNROLLED
  for (int64_t piece = kLimit / 2; piece > 0; piece /= 2) {
    if ((bytes & piece) == 0) continue;
    __builtin_memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, piece);
    at += piece;
  }
}

// NEON loads and stores single lanes. Going through the stack would stall, as a load cannot take
// its data from several smaller stores.
template <typename Lane, int64_t kCount>
inline constexpr bool kMovesByLane = HWY_ARCH_ARM && sizeof(Lane) == 4 && kCount == 4;

// Partial loads and stores, which touch only the first `count` lanes. `count` may exceed a vector.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadFirst(Tag tag, const void* data, int64_t count) {
  using Lane = hn::TFromD<Tag>;
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if (HWY_LIKELY(count >= kCount)) return LoadAs(tag, data);
  if constexpr (kHasMasks) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, static_cast<const Lane*>(data));
  } else if constexpr (kMovesByLane<Lane, kCount>) {
    const auto* from = static_cast<const Lane*>(data);
    auto lanes = hn::Zero(tag).raw;
    if (count > 0) lanes[0] = from[0];
    if (count > 1) lanes[1] = from[1];
    if (count > 2) lanes[2] = from[2];
    return hn::Vec<Tag>(lanes);
  } else {
    Lane lanes[kCount] = {};
    CopyFew<sizeof(lanes)>(data, lanes, count * sizeof(Lane));
    return LoadAs(tag, lanes);
  }
}

template <typename Vector>
HWY_INLINE void StoreFirst(Vector values, void* data, int64_t count) {
  using Lane = hn::TFromV<Vector>;
  const hn::DFromV<Vector> tag;
  constexpr int64_t kCount = hn::MaxLanes(hn::DFromV<Vector>());
  if (HWY_LIKELY(count >= kCount)) return Store(values, data);
  if constexpr (kHasMasks) {
    hn::BlendedStore(values, hn::FirstN(tag, count), tag, static_cast<Lane*>(data));
  } else if constexpr (kMovesByLane<Lane, kCount>) {
    auto* to = static_cast<Lane*>(data);
    if (count > 0) to[0] = values.raw[0];
    if (count > 1) to[1] = values.raw[1];
    if (count > 2) to[2] = values.raw[2];
  } else {
    Lane lanes[kCount];
    Store(values, lanes);
    CopyFew<sizeof(lanes)>(lanes, data, count * sizeof(Lane));
  }
}

// Calls body(start, lanes) for each vector of `count` elements. `lanes` is a compile-time constant,
// except in the call for the remainder.
template <int64_t kStep = kLanes, typename Body>
HWY_INLINE HWY_FLATTEN void ForEachVector(int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + kStep <= count; start += kStep) body(start, kStep);
  if (start < count) body(start, count - start);
}

HWY_INLINE Floats Read(FloatRun run, int64_t start, int64_t lanes) {
  return run.step == 0 ? Splat(*run.data) : LoadFirst(kFloats, run.data + start, lanes);
}

// max(x, low), where a NaN in `x` passes through. x86 returns its second operand for NaN.
HWY_INLINE Floats AtLeast(Floats x, Floats low) {
#if HWY_ARCH_ARM
  return Floats(vmaxq_f32(x.raw, low.raw));
#else
  return hn::Max(low, x);
#endif
}

HWY_INLINE Floats AtMost(Floats x, Floats high) {
#if HWY_ARCH_ARM
  return Floats(vminq_f32(x.raw, high.raw));
#else
  return hn::Min(high, x);
#endif
}

// These give NaN if either operand is.
HWY_INLINE Floats Larger(Floats a, Floats b) {
  return HWY_ARCH_ARM ? AtLeast(a, b) : hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE Floats Smaller(Floats a, Floats b) {
  return HWY_ARCH_ARM ? AtMost(a, b) : hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}

HWY_INLINE Floats Clamp(Floats x, Floats low, Floats high) { return AtMost(AtLeast(x, low), high); }

HWY_INLINE Floats ScaleNegatives(Floats x, Floats slopes) {
  return hn::IfThenElse(x < Splat(0), x * slopes, x);
}

// ARMv7's vector division and root are only estimates.
HWY_INLINE Floats Divide(Floats a, Floats b) {
#if HWY_ARCH_ARM_V7
  return Floats(a.raw / b.raw);
#else
  return a / b;
#endif
}

HWY_INLINE Floats SquareRoot(Floats x) {
#if HWY_ARCH_ARM_V7
  for (int i = 0; i < kLanes; ++i) x.raw[i] = __builtin_sqrtf(x.raw[i]);
  return x;
#else
  return hn::Sqrt(x);
#endif
}

}  // namespace strop::simd::STROP_SIMD_ISA
