// Multiplying int16 into int32 in the baseline instruction set, which Eigen's packets cannot do.
// SSE2 does it only for pairs of adjacent numbers, so every operand here is a pair of vectors.
#pragma once

// It says which instruction set that is, and includes its intrinsics.
#include <Eigen/Core>

#include <cstdint>
#include <cstring>

namespace strop {

inline constexpr int kInt16Lanes = 8;
using Int16x8 = int16_t __attribute__((vector_size(16)));
using Uint8x8 = uint8_t __attribute__((vector_size(8)));
// Unsigned, so that sums may wrap.
using Uint32x4 = uint32_t __attribute__((vector_size(16)));

// Two vectors, in whichever order of lanes MultiplyAdd needs.
struct Int16Pair {
  Int16x8 low;
  Int16x8 high;
};

// A sum for each lane of an Int16x8.
struct LaneSums {
  Uint32x4 low;
  Uint32x4 high;
};

template <typename Vector>
Vector LoadVector(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

inline LaneSums LoadSums(const int32_t* from) {
  return {LoadVector<Uint32x4>(from), LoadVector<Uint32x4>(from + kInt16Lanes / 2)};
}

inline void StoreSums(LaneSums sums, int32_t* to) {
  std::memcpy(to, &sums.low, sizeof(sums.low));
  std::memcpy(to + kInt16Lanes / 2, &sums.high, sizeof(sums.high));
}

// Each instruction set defines:
//
//   WidenBytes(bytes)        eight unsigned bytes
//   LowBytes(sums)           the lowest byte of each
//   PairOf(first, second)
//   BroadcastPair(two)       the pair with two[0] in all lanes of the first, and two[1] of the
//   second MultiplyAdd(a, b, sums)  sums += a's first * b's first + a's second * b's second
#if defined(EIGEN_VECTORIZE_SSE2)

inline Int16x8 WidenBytes(const uint8_t* bytes) {
  const __m128i narrow = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes));
  return Int16x8(_mm_unpacklo_epi8(narrow, _mm_setzero_si128()));
}

inline Uint8x8 LowBytes(LaneSums sums) {
  const __m128i words = _mm_packs_epi32(__m128i(sums.low & 0xFF), __m128i(sums.high & 0xFF));
  const __m128i bytes = _mm_packus_epi16(words, words);
  return LoadVector<Uint8x8>(&bytes);
}

inline Int16Pair PairOf(Int16x8 first, Int16x8 second) {
  return {Int16x8(_mm_unpacklo_epi16(__m128i(first), __m128i(second))),
          Int16x8(_mm_unpackhi_epi16(__m128i(first), __m128i(second)))};
}

inline Int16Pair BroadcastPair(const int16_t* two) {
  const auto both = Int16x8(_mm_set1_epi32(LoadVector<int32_t>(two)));
  return {both, both};
}

inline void MultiplyAdd(Int16Pair a, Int16Pair b, LaneSums& sums) {
  sums.low += Uint32x4(_mm_madd_epi16(__m128i(a.low), __m128i(b.low)));
  sums.high += Uint32x4(_mm_madd_epi16(__m128i(a.high), __m128i(b.high)));
}

#elif defined(EIGEN_VECTORIZE_NEON)

inline Int16x8 WidenBytes(const uint8_t* bytes) { return Int16x8(vmovl_u8(vld1_u8(bytes))); }

inline Uint8x8 LowBytes(LaneSums sums) {
  return vmovn_u16(vcombine_u16(vmovn_u32(sums.low), vmovn_u32(sums.high)));
}

inline Int16Pair PairOf(Int16x8 first, Int16x8 second) { return {first, second}; }

inline Int16Pair BroadcastPair(const int16_t* two) {
  return {vld1q_dup_s16(two), vld1q_dup_s16(two + 1)};
}

inline void MultiplyAdd(Int16Pair a, Int16Pair b, LaneSums& sums) {
  const auto add = [&](Int16x8 x, Int16x8 y) {
    sums.low = Uint32x4(vmlal_s16(int32x4_t(sums.low), vget_low_s16(x), vget_low_s16(y)));
    sums.high = Uint32x4(vmlal_s16(int32x4_t(sums.high), vget_high_s16(x), vget_high_s16(y)));
  };
  add(a.low, b.low);
  add(a.high, b.high);
}

#else

inline Int16x8 WidenBytes(const uint8_t* bytes) {
  return __builtin_convertvector(LoadVector<Uint8x8>(bytes), Int16x8);
}

inline Uint8x8 LowBytes(LaneSums sums) {
  Uint8x8 bytes{};
  for (int i = 0; i < kInt16Lanes / 2; ++i) {
    bytes[i] = static_cast<uint8_t>(sums.low[i]);
    bytes[i + kInt16Lanes / 2] = static_cast<uint8_t>(sums.high[i]);
  }
  return bytes;
}

inline Int16Pair PairOf(Int16x8 first, Int16x8 second) { return {first, second}; }

inline Int16Pair BroadcastPair(const int16_t* two) {
  return {Int16x8{} + two[0], Int16x8{} + two[1]};
}

inline void MultiplyAdd(Int16Pair a, Int16Pair b, LaneSums& sums) {
  const auto lane = [&](int i) {
    return static_cast<uint32_t>(a.low[i] * b.low[i] + a.high[i] * b.high[i]);
  };
  sums.low += Uint32x4{lane(0), lane(1), lane(2), lane(3)};
  sums.high += Uint32x4{lane(4), lane(5), lane(6), lane(7)};
}

#endif

}  // namespace strop
