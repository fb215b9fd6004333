// int8 inputs times block-quantized weights, on Arm. The instructions multiply signed bytes, which
// 4-bit weights are as they stand.
#include "kernels/microkernels/per_isa/arm/instructions.h"
#include "kernels/microkernels/per_isa/block_int8.h"

namespace strop::simd::STROP_SIMD_ISA {

HWY_INLINE Ints HighHalves(Ints bytes) {
  return Ints(vreinterpretq_s32_u8(vshrq_n_u8(vreinterpretq_u8_s32(bytes.raw), 4)));
}

HWY_INLINE hn::Vec128<uint8_t> NarrowChunk(const hn::Vec128<int32_t> (&quarters)[4]) {
  const auto half = [&](int first) {
    return vqmovn_s16(
        vcombine_s16(vqmovn_s32(quarters[first].raw), vqmovn_s32(quarters[first + 1].raw)));
  };
  return hn::Vec128<uint8_t>(vreinterpretq_u8_s8(vcombine_s8(half(0), half(2))));
}

namespace {

HWY_INLINE int32x4_t SplatWord(const char* data) {
  int32_t word = 0;
  __builtin_memcpy(&word, data, sizeof(word));
  return vdupq_n_s32(word);
}

struct SignedBlockMath {
  using Weights = int8x16_t;

  static HWY_INLINE Ints Stored(Ints bytes) {
    return hn::Xor(bytes, SplatInt(static_cast<int32_t>(0x80808080)));
  }
  static HWY_INLINE Weights Prepare(Ints bytes) { return vreinterpretq_s8_s32(bytes.raw); }
};

#ifdef __ARM_FEATURE_DOTPROD

template <int kBits>
struct BlockMath : SignedBlockMath {
  using Sum = int32x4_t;
  using Input = int8x16_t;

  static HWY_INLINE uint32_t StartFor(uint32_t sum) { return kBits == 4 ? 0 - 8 * sum : 0; }
  static HWY_INLINE Sum Start(const char* start) { return SplatWord(start); }
  static HWY_INLINE Input LoadInput(const char* chunk) {
    return vld1q_s8(reinterpret_cast<const int8_t*>(chunk));
  }
  static HWY_INLINE Ints Total(Sum sum) { return Ints(sum); }

  template <int kGroup>
  static HWY_INLINE Sum Add(Sum sum, Weights weights, Input input) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sum)
                 : "w"(weights), "w"(input), "i"(kGroup));
    return sum;
  }
};

#else

// Multiplies each weight by its own input, in twice the width. The two vectors of a Sum are for the
// first two columns and the last two.
struct WideningBlockMath : SignedBlockMath {
  using Input = const char*;

  static HWY_INLINE Input LoadInput(const char* chunk) { return chunk; }

  template <bool kHigh>
  static HWY_INLINE int8x8_t HalfOf(int8x16_t bytes) {
    return kHigh ? vget_high_s8(bytes) : vget_low_s8(bytes);
  }
  static HWY_INLINE int32x4_t AddNeighbours(int32x4_t a, int32x4_t b) {
#if HWY_ARCH_ARM_A64
    return vpaddq_s32(a, b);
#else
    return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)),
                        vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
#endif
  }
};

template <int kBits>
struct BlockMath;

// Each column has four int16 sums, which a run of 32 cannot overflow, even added in pairs.
template <>
struct BlockMath<4> : WideningBlockMath {
  static_assert(kBlockRow.most_run_chunks <= 2);
  struct Sum {
    int16x8_t low;
    int16x8_t high;
  };

  static HWY_INLINE uint32_t StartFor(uint32_t sum) { return ((0 - 2 * sum) & 0xFFFF) * 0x10001; }
  static HWY_INLINE Sum Start(const char* start) {
    const int16x8_t sums = vreinterpretq_s16_s32(SplatWord(start));
    return {sums, sums};
  }
  static HWY_INLINE Ints Total(Sum sum) {
#if HWY_ARCH_ARM_A64
    return Ints(vpaddlq_s16(vpaddq_s16(sum.low, sum.high)));
#else
    return Ints(AddNeighbours(vpaddlq_s16(sum.low), vpaddlq_s16(sum.high)));
#endif
  }

  template <int kGroup>
  static HWY_INLINE Sum Add(Sum sum, Weights weights, Input input) {
    const int8x16_t x = vreinterpretq_s8_s32(SplatWord(input + 4 * kGroup));
    int16x8_t low = sum.low;
    int16x8_t high = sum.high;
#if HWY_ARCH_ARM_A64
    asm volatile("smlal %0.8h, %2.8b, %3.8b\n\tsmlal2 %1.8h, %2.16b, %3.16b"
                 : "+&w"(low), "+w"(high)
                 : "w"(weights), "w"(x));
#else
    asm volatile("vmlal.s8 %q0, %e2, %e3\n\tvmlal.s8 %q1, %f2, %f3"
                 : "+&w"(low), "+w"(high)
                 : "w"(weights), "w"(x));
#endif
    return {low, high};
  }
};

// Each column has two int32 sums.
template <>
struct BlockMath<8> : WideningBlockMath {
  struct Sum {
    int32x4_t low;
    int32x4_t high;
  };

  static HWY_INLINE uint32_t StartFor(uint32_t /*sum*/) { return 0; }
  static HWY_INLINE Sum Start(const char* /*start*/) { return {vdupq_n_s32(0), vdupq_n_s32(0)}; }
  static HWY_INLINE Ints Total(Sum sum) { return Ints(AddNeighbours(sum.low, sum.high)); }

  template <int kGroup>
  static HWY_INLINE Sum Add(Sum sum, Weights weights, Input input) {
    const int8x16_t x = vreinterpretq_s8_s32(SplatWord(input + 4 * kGroup));
    const int16x8_t low = vmull_s8(HalfOf<false>(weights), HalfOf<false>(x));
    const int16x8_t high = vmull_s8(HalfOf<true>(weights), HalfOf<true>(x));
    return {Pinned(vpadalq_s16(sum.low, low)), Pinned(vpadalq_s16(sum.high, high))};
  }
};

#endif

#ifdef __ARM_FEATURE_MATMUL_INT8

// Each accumulator is two rows by two columns.
struct MatrixBlockTile {
  static constexpr int kPairs = kBlockTileRows / 2;
  static constexpr int kVectors = 2 * kPanelVectors;

  HWY_INLINE explicit MatrixBlockTile(const char* starts) {
    STROP_UNROLLED
    for (int i = 0; i < kPairs * kVectors; ++i) {
      const int32x2_t two = vld1_s32(reinterpret_cast<const int32_t*>(starts) + i / kVectors * 2);
      const int32x4_t four = vcombine_s32(two, two);
      sums[i / kVectors][i % kVectors] = vzip1q_s32(four, four);
    }
  }

  HWY_INLINE void AddChunk(const char* unpacked, const char* staged) {
    STROP_UNROLLED
    for (int i = 0; i < 2 * kVectors * kPairs; ++i) {
      const int half = i / (kVectors * kPairs);
      const int v = i / kPairs % kVectors;
      const int pair = i % kPairs;
      const Ints x = LoadAs(kInts, staged + (2 * pair + half) * kVectorBytes);
      const Ints weights = LoadAs(kInts, unpacked + (half * kVectors + v) * kVectorBytes);
      int32x4_t sum = sums[pair][v];
      asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x.raw), "w"(weights.raw));
      sums[pair][v] = sum;
    }
  }

  HWY_INLINE Ints Total(int row, int v) const {
    const int64x2_t left = vreinterpretq_s64_s32(sums[row / 2][2 * v]);
    const int64x2_t right = vreinterpretq_s64_s32(sums[row / 2][2 * v + 1]);
    return Ints(
        vreinterpretq_s32_s64(row % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right)));
  }

  int32x4_t sums[kPairs][kVectors];
};

#endif

}  // namespace

void AddBlockInt8(BlockMicrokernels& ukernels) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  FillBlockMicrokernels<BlockMath, MatrixBlockTile, MatrixBlockTile>(ukernels);
#elif defined(__ARM_FEATURE_DOTPROD)
  // Once unpacked, both widths are multiplied alike.
  FillBlockMicrokernels<BlockMath, BlockTile<BlockMath<4>>, BlockTile<BlockMath<4>>>(ukernels);
#else
  FillBlockMicrokernels<BlockMath>(ukernels);
#endif
}

}  // namespace strop::simd::STROP_SIMD_ISA
