// int8 inputs times block-quantized weights, on x86. The instructions multiply unsigned bytes by
// signed ones. They are in assembly because, given the intrinsics, GCC copies the accumulators
// between registers on every step.
#include "kernels/microkernels/per_isa/block_int8.h"

namespace strop::simd::STROP_SIMD_ISA {

HWY_INLINE Ints HighHalves(Ints bytes) {
  return hn::And(hn::ShiftRight<4>(bytes), SplatInt(0x0F0F0F0F));
}

HWY_INLINE hn::Vec128<uint8_t> NarrowChunk(const hn::Vec128<int32_t> (&quarters)[4]) {
  return {_mm_packs_epi16(_mm_packs_epi32(quarters[0].raw, quarters[1].raw),
                          _mm_packs_epi32(quarters[2].raw, quarters[3].raw))};
}

namespace {

HWY_INLINE Ints SplatWord(const char* data) {
  int32_t word = 0;
  __builtin_memcpy(&word, data, sizeof(word));
  return SplatInt(word);
}

struct UnsignedBlockMath {
  using Sum = Ints;
  using Weights = Ints;
  using Input = const char*;

  static HWY_INLINE Ints Start(const char* start) { return SplatWord(start); }
  static HWY_INLINE Ints Stored(Ints bytes) { return bytes; }
  static HWY_INLINE Ints Prepare(Ints bytes) { return bytes; }
  static HWY_INLINE Input LoadInput(const char* chunk) { return chunk; }
  static HWY_INLINE Ints Total(Ints sum) { return sum; }
};

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

template <int kBits>
struct BlockMath : UnsignedBlockMath {
  static HWY_INLINE uint32_t StartFor(uint32_t sum) { return (0 - sum) << (kBits - 1); }

  template <int kGroup>
  static HWY_INLINE Ints Add(Ints sum, Ints weights, Input input) {
    const Ints x = SplatWord(input + 4 * kGroup);
#ifdef __AVXVNNI__
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(weights.raw), "x"(x.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(weights.raw), "v"(x.raw));
#endif
    return sum;
  }
};

#else

// Adds the two int16s of each lane.
HWY_INLINE Ints AddInt16Pairs(Ints pairs) {
  const Ints ones = SplatInt(0x00010001);
#if HWY_TARGET == HWY_SSE4
  return {_mm_madd_epi16(pairs.raw, ones.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_madd_epi16(pairs.raw, ones.raw)};
#else
  return {_mm512_madd_epi16(pairs.raw, ones.raw)};
#endif
}

template <int kBits>
struct BlockMath;

// Each column has two int16 sums. Over a run of 32 they wrap, but end within 16 bits.
template <>
struct BlockMath<4> : UnsignedBlockMath {
  static_assert(kBlockRow.most_run_chunks <= 2);

  static HWY_INLINE uint32_t StartFor(uint32_t sum) { return ((0 - 4 * sum) & 0xFFFF) * 0x10001; }
  static HWY_INLINE Ints Total(Ints sum) { return AddInt16Pairs(sum); }

  template <int kGroup>
  static HWY_INLINE Ints Add(Ints sum, Ints weights, Input input) {
    const Ints x = SplatWord(input + 4 * kGroup);
#if HWY_TARGET == HWY_SSE4
    return {_mm_add_epi16(sum.raw, _mm_maddubs_epi16(weights.raw, x.raw))};
#else
    Ints products;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(weights.raw), "v"(x.raw));
    return sum;
#endif
  }
};

// Two products of whole bytes would saturate. Those of a weight's magnitude, and an input within
// ±127 that has taken the weight's sign, do not.
template <>
struct BlockMath<8> : UnsignedBlockMath {
  struct Weights {
    Ints bytes;
    Ints magnitudes;
  };

  static HWY_INLINE uint32_t StartFor(uint32_t /*sum*/) { return 0; }
  static HWY_INLINE Ints Stored(Ints bytes) {
    return hn::Xor(bytes, SplatInt(static_cast<int32_t>(0x80808080)));
  }
  static HWY_INLINE Weights Prepare(Ints bytes) {
    return {bytes, hn::BitCast(kInts, hn::Abs(hn::BitCast(hn::ScalableTag<int8_t>(), bytes)))};
  }

  template <int kGroup>
  static HWY_INLINE Ints Add(Ints sum, const Weights& weights, Input input) {
    const Ints x = SplatWord(input + 4 * kGroup);
#if HWY_TARGET == HWY_SSE4
    const Ints pairs{
        _mm_maddubs_epi16(weights.magnitudes.raw, _mm_sign_epi8(x.raw, weights.bytes.raw))};
#elif HWY_TARGET == HWY_AVX2
    const Ints pairs{
        _mm256_maddubs_epi16(weights.magnitudes.raw, _mm256_sign_epi8(x.raw, weights.bytes.raw))};
#else
    const Ints pairs{_mm512_maddubs_epi16(
        weights.magnitudes.raw, _mm512_mask_sub_epi8(x.raw, _mm512_movepi8_mask(weights.bytes.raw),
                                                     _mm512_setzero_si512(), x.raw))};
#endif
    sum = sum + AddInt16Pairs(pairs);
    asm("" : "+v"(sum.raw));
    return sum;
  }
};

#endif

}  // namespace

void AddBlockInt8(BlockMicrokernels& ukernels) { FillBlockMicrokernels<BlockMath>(ukernels); }

}  // namespace strop::simd::STROP_SIMD_ISA
