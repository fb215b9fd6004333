// Reading a panel of block-quantized weights. See microkernels/blocks.h.
#pragma once

#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {

inline constexpr int kPanelVectors = kBlockRow.panel_vectors;
inline constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
// One 4-byte word of every column.
inline constexpr int64_t kPanelWordBytes = kPanelVectors * kVectorBytes;

// Loads the scales or the zero points of one block.
HWY_INLINE void LoadBlockNumbers(BlockNumber type, const char* data,
                                 Floats (&numbers)[kPanelVectors]) {
  const hn::Rebind<uint16_t, FloatTag> halves;
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) {
    if (type == BlockNumber::kBF16) {
      const Ints bits = hn::PromoteTo(kInts, LoadAs(halves, data + 2 * v * kLanes));
      numbers[v] = hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
    } else if (type == BlockNumber::kF32) {
      numbers[v] = Load(data + v * kVectorBytes);
    } else if (type == BlockNumber::kF16) {
      numbers[v] = hn::PromoteTo(
          kFloats, LoadAs(hn::Rebind<hwy::float16_t, FloatTag>(), data + 2 * v * kLanes));
    } else {
      numbers[v] = ToFloats(
          hn::PromoteTo(kInts, LoadAs(hn::Rebind<uint8_t, FloatTag>(), data + v * kLanes)));
    }
  }
}

// One row reads each weight once, from main memory, and the hardware's prefetcher stops at each
// page. This asks for the kBytes that lie some hundred nanoseconds ahead.
template <int64_t kBytes, int64_t kDistance = 4096>
HWY_INLINE void PrefetchWeights(const char* weights) {
  STROP_UNROLLED
  for (int64_t line = 0; line < kBytes; line += 64) __builtin_prefetch(weights + kDistance + line);
}

// The same for one block's scales or zero points, which are read some eight times more slowly.
HWY_INLINE void PrefetchBlockNumbers(const char* numbers) {
  PrefetchWeights<kPanelWordBytes, 512>(numbers);
}

}  // namespace strop::simd::STROP_SIMD_ISA
