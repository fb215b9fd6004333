// The body of the microkernels that multiply int8 inputs by block-quantized weights, in the terms
// of microkernels/blocks.h. A k-group is four weights, and a chunk has four of them. In 4 bits, a
// word's low halves are one k-group and its high halves the next, so the input is staged with the
// even places of each eight before the odd ones.
//
// `Math<kBits>` supplies the instructions:
//
//   Sum, Weights, Input         a vector of accumulators, a k-group of as many columns, and a row's
//                               chunk
//   StartFor(sum), Start(p)     four bytes that subtract the middle of the weights' range times the
//                               input's sum, and accumulators that start from those
//   Stored(bytes)               8-bit weights, signed or not as Prepare wants them
//   Prepare(bytes), LoadInput(p), Add<kGroup>(sum, weights, input), Total(sum)
#pragma once

#include "kernels/microkernels/per_isa/block_panel.h"

namespace strop::simd::STROP_SIMD_ISA {

inline constexpr int kBlockTileRows = kBlockRow.tile_rows;
// Arm's matrix instructions read eight bytes from each of two rows.
#ifdef __ARM_FEATURE_MATMUL_INT8
inline constexpr bool kPairsRows = true;
#else
inline constexpr bool kPairsRows = false;
#endif

// Each architecture defines these two. The high four bits of each byte:
HWY_INLINE Ints HighHalves(Ints bytes);
// Sixteen numbers as int8, with saturation:
HWY_INLINE hn::Vec128<uint8_t> NarrowChunk(const hn::Vec128<int32_t> (&quarters)[4]);

// Staging. A chunk is four vectors of four lanes on every instruction set.

inline constexpr hn::Full128<float> kQuarterFloats;
inline constexpr hn::Full128<int32_t> kQuarterInts;

struct Int8Range {
  float scale;
  float inverse;
  int32_t zero;
};

// The numbers are compared as integers, in which NaN is the largest.
HWY_INLINE Int8Range FindInt8Range(const float* x, int64_t count, bool is_asymmetric) {
  Ints above = SplatInt(0);
  Ints below = SplatInt(0);
  ForEachVector(count, [&](int64_t start, int64_t lanes) {
    const Ints bits = LoadFirst(kInts, x + start, lanes);
    above = hn::Max(above, bits);
    below = hn::Max(below, hn::Xor(bits, SplatInt(INT32_MIN)));
  });
  const auto largest = [](Ints bits) {
    return hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, bits)));
  };
  const float low = is_asymmetric ? largest(below) : 0;
  const float span = is_asymmetric ? largest(above) + low : largest(hn::Max(above, below));
  const float steps = is_asymmetric ? 255 : 127;
  if (!(span < kInfinity)) return {__builtin_nanf("")};
  const float inverse = span >= 0x1p-100F ? steps / span : 0;
  const float zero = is_asymmetric ? low * inverse + kRoundingShift - kRoundingShift - 128 : 0;
  return {span / steps, inverse, static_cast<int32_t>(zero)};
}

// Rounds a chunk, of which only the first `count` numbers exist, and adds it to `sums`.
HWY_INLINE hn::Vec128<uint8_t> QuantizeChunk(const float* x, int64_t count, const Int8Range& range,
                                             hn::Vec128<int32_t>& sums) {
  float padded[kBlockChunk];
  if (HWY_UNLIKELY(count < kBlockChunk)) {
    for (int64_t i = 0; i < kBlockChunk; ++i) padded[i] = i < count ? x[i] : 0;
    x = padded;
  }
  const auto shift = hn::Set(kQuarterFloats, kRoundingShift);
  const auto offset = hn::Set(kQuarterInts, range.zero) - hn::BitCast(kQuarterInts, shift);
  hn::Vec128<int32_t> quarters[4];
  STROP_UNROLLED
  for (int i = 0; i < 4; ++i) {
    const auto shifted =
        LoadAs(kQuarterFloats, x + 4 * i) * hn::Set(kQuarterFloats, range.inverse) + shift;
    quarters[i] = hn::Min(hn::BitCast(kQuarterInts, shifted) + offset, hn::Set(kQuarterInts, 127));
    if (HWY_UNLIKELY(count < kBlockChunk)) {
      const auto last = hn::Set(kQuarterInts, static_cast<int32_t>(Most(count, 0)));
      quarters[i] = hn::IfThenElseZero(hn::Iota(kQuarterInts, 4 * i) < last, quarters[i]);
    }
    sums = sums + quarters[i];
  }
  return NarrowChunk(quarters);
}

template <template <int> class Math>
void QuantizeBlockInput(const BlockLayout& given, const BlockInput& given_input) {
  // Copies, since any store of bytes could change the originals.
  const BlockLayout layout = given;
  const BlockInput input = given_input;
  static constexpr uint8_t kOrders[2][kBlockChunk] = {
      {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15},
      {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
  const auto order = LoadAs(hn::Full128<uint8_t>(), kOrders[layout.bits == 4 ? 0 : 1]);
  const int64_t block_size = layout.block_chunks * kBlockChunk;
  const bool pairs_rows = kPairsRows && input.tile_rows > 1;
  for (int64_t row = 0; row < input.tile_rows; ++row) {
    const int64_t depth = row < input.rows ? layout.depth : 0;
    const float* x = input.x + (row < input.rows ? row * layout.depth : 0);
    float* block_sums = input.sums + row * (layout.blocks + 1);
    char* staged = input.staged;
    Int8Range range{};
    for (int64_t block = 0, k = 0; block < layout.blocks; ++block) {
      if (input.has_range_per_block || block == 0) {
        const int64_t count = input.has_range_per_block ? Least(block_size, depth - k) : depth;
        range = FindInt8Range(x + k, Most(count, 0), input.is_asymmetric);
      }
      float block_sum = 0;
      for (const int64_t block_end = k + block_size; k < block_end;) {
        char* const header = staged + 4 * row;
        staged += 8 * input.tile_rows;
        auto sums = hn::Zero(kQuarterInts);
        for (int64_t chunk = 0; chunk < layout.run_chunks; ++chunk, k += kBlockChunk) {
          const auto bytes =
              hn::TableLookupBytes(QuantizeChunk(x + k, depth - k, range, sums), order);
          if (pairs_rows) {
            const hn::Full64<uint8_t> half;
            Store(hn::LowerHalf(half, bytes), staged + row / 2 * 32 + row % 2 * 8);
            Store(hn::UpperHalf(half, bytes), staged + row / 2 * 32 + row % 2 * 8 + 16);
          } else {
            Store(bytes, staged + row * kBlockChunk);
          }
          staged += input.tile_rows * kBlockChunk;
        }
        const int32_t sum = hn::GetLane(hn::SumOfLanes(kQuarterInts, sums));
        const uint32_t start = layout.bits == 4 ? Math<4>::StartFor(sum) : Math<8>::StartFor(sum);
        __builtin_memcpy(header, &range.scale, 4);
        __builtin_memcpy(header + 4 * input.tile_rows, &start, 4);
        block_sum += static_cast<float>(sum);
      }
      block_sums[block] = block_sum * range.scale;
    }
    block_sums[layout.blocks] = static_cast<float>(-range.zero) * range.scale;
  }
}

// Multiplying.

// One k-group of a vector of columns, from a packed chunk, with a byte for each weight.
template <typename Math, int kBits, int kGroup>
HWY_INLINE Ints PackedKGroup(const char* chunk, int v) {
  const Ints words = LoadAs(kInts, chunk + kGroup * kBits / 8 * kPanelWordBytes + v * kVectorBytes);
  if constexpr (kBits == 8) return Math::Stored(words);
  return kGroup % 2 == 0 ? hn::And(words, SplatInt(0x0F0F0F0F)) : HighHalves(words);
}

// `kPackedBits` is 0 for an unpacked chunk.
template <typename Math, int kPackedBits, int kRows, int kGroup = 0>
HWY_INLINE void AddBlockChunk(const char* chunk, const typename Math::Input (&inputs)[kRows],
                              typename Math::Sum (&sums)[kRows][kPanelVectors]) {
  typename Math::Weights weights[kPanelVectors];
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) {
    weights[v] = Math::Prepare(
        kPackedBits != 0 ? PackedKGroup<Math, kPackedBits, kGroup>(chunk, v)
                         : LoadAs(kInts, chunk + kGroup * kPanelWordBytes + v * kVectorBytes));
  }
  STROP_UNROLLED
  for (int i = 0; i < kRows * kPanelVectors; ++i) {
    auto& sum = sums[i / kPanelVectors][i % kPanelVectors];
    sum = Math::template Add<kGroup>(sum, weights[i % kPanelVectors], inputs[i / kPanelVectors]);
  }
  if constexpr (kGroup < 3)
    AddBlockChunk<Math, kPackedBits, kRows, kGroup + 1>(chunk, inputs, sums);
}

HWY_INLINE Floats SplatStaged(const char* data) {
  float number = 0;
  __builtin_memcpy(&number, data, sizeof(number));
  return Splat(number);
}

// Adds one run of a panel to `totals`.
template <typename Math, int kBits>
HWY_INLINE void AddPackedRun(const BlockLayout& layout, const char* chunk, const char* scales,
                             const char* staged, float* totals) {
  constexpr int64_t kChunkBytes = kBits / 2 * kPanelWordBytes;
  const Floats scale = SplatStaged(staged);
  typename Math::Sum sums[1][kPanelVectors];
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) sums[0][v] = Math::Start(staged + 4);
  staged += 8;
  const char* const end = chunk + layout.run_chunks * kChunkBytes;
  do {
    PrefetchWeights<kChunkBytes>(chunk);
    const typename Math::Input inputs[1] = {Math::LoadInput(staged)};
    AddBlockChunk<Math, kBits>(chunk, inputs, sums);
    chunk += kChunkBytes;
    staged += kBlockChunk;
  } while (chunk < end);
  Floats factors[kPanelVectors];
  LoadBlockNumbers(layout.scales, scales, factors);
  PrefetchBlockNumbers(scales);
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) {
    float* const total = totals + v * kLanes;
    Store(hn::MulAdd(ToFloats(Math::Total(sums[0][v])), factors[v] * scale, Load(total)), total);
  }
}

template <typename Math, int kBits>
void MultiplyBlockRow(const BlockLayout& given, const BlockStream* streams, const char* staged) {
  const BlockLayout layout = given;
  for (int i = 0; i < kBlockStreams * kPanelVectors; ++i) {
    Store(Splat(0), streams[i / kPanelVectors].products + i % kPanelVectors * kLanes);
  }
  int64_t at = 0;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    for (int64_t left = layout.block_chunks; left > 0; left -= layout.run_chunks) {
#pragma GCC unroll 1
      for (int i = 0; i < kBlockStreams; ++i) {
        const BlockStream& stream = streams[i];
        AddPackedRun<Math, kBits>(layout, stream.panel.weights + at,
                                  stream.panel.scales + block * layout.scale_bytes, staged,
                                  stream.products);
      }
      at += layout.run_chunks * (kBits / 2 * kPanelWordBytes);
      staged += 8 + layout.run_chunks * kBlockChunk;
    }
  }
}

template <typename Math, int kBits, int kGroup>
HWY_INLINE void UnpackTwoKGroups(const char* chunk, char* unpacked) {
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) {
    const Ints first = PackedKGroup<Math, kBits, kGroup>(chunk, v);
    const Ints second = PackedKGroup<Math, kBits, kGroup + 1>(chunk, v);
    char* const target = unpacked + kGroup * kPanelWordBytes;
    if constexpr (kPairsRows) {
      Store(hn::InterleaveLower(kInts, first, second), target + 2 * v * kVectorBytes);
      Store(hn::InterleaveUpper(kInts, first, second), target + (2 * v + 1) * kVectorBytes);
    } else {
      Store(first, target + v * kVectorBytes);
      Store(second, target + v * kVectorBytes + kPanelWordBytes);
    }
  }
}

template <typename Math, int kBits>
void UnpackBlockPanel(const BlockLayout& given, const BlockPanel& panel, char* unpacked) {
  constexpr int64_t kChunkBytes = kBits / 2 * kPanelWordBytes;
  const BlockLayout layout = given;
  const char* chunk = panel.weights;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    Floats scales[kPanelVectors];
    LoadBlockNumbers(layout.scales, panel.scales + block * layout.scale_bytes, scales);
    PrefetchBlockNumbers(panel.scales + block * layout.scale_bytes);
    const char* const block_end = chunk + layout.block_chunks * kChunkBytes;
    while (chunk < block_end) {
      STROP_UNROLLED
      for (int v = 0; v < kPanelVectors; ++v) Store(scales[v], unpacked + v * kVectorBytes);
      unpacked += kPanelWordBytes;
      for (const char* run_end = chunk + layout.run_chunks * kChunkBytes; chunk < run_end;
           chunk += kChunkBytes, unpacked += 4 * kPanelWordBytes) {
        PrefetchWeights<kChunkBytes>(chunk);
        UnpackTwoKGroups<Math, kBits, 0>(chunk, unpacked);
        UnpackTwoKGroups<Math, kBits, 2>(chunk, unpacked);
      }
    }
  }
}

// The accumulators of a whole tile, over one run.
template <typename Math>
struct BlockTile {
  HWY_INLINE explicit BlockTile(const char* starts) {
    STROP_UNROLLED
    for (int i = 0; i < kBlockTileRows * kPanelVectors; ++i) {
      sums[i / kPanelVectors][i % kPanelVectors] = Math::Start(starts + i / kPanelVectors * 4);
    }
  }
  HWY_INLINE void AddChunk(const char* unpacked, const char* staged) {
    typename Math::Input inputs[kBlockTileRows];
    STROP_UNROLLED
    for (int r = 0; r < kBlockTileRows; ++r) inputs[r] = Math::LoadInput(staged + r * kBlockChunk);
    AddBlockChunk<Math, 0>(unpacked, inputs, sums);
  }
  HWY_INLINE Ints Total(int row, int v) const { return Math::Total(sums[row][v]); }

  typename Math::Sum sums[kBlockTileRows][kPanelVectors];
};

// The integer accumulators fill the registers, so the float ones stay in memory.
template <typename Tile>
void MultiplyBlockTiles(const BlockLayout& layout, const char* unpacked, const char* staged,
                        int64_t tiles, const char* next, float* HWY_RESTRICT products) {
  const int64_t run_chunks = layout.run_chunks;
  const int64_t runs = layout.blocks * layout.block_chunks / run_chunks;
  const int64_t next_step = Least(layout.bits / 2 * kPanelWordBytes / tiles + 1, 64);
  for (; tiles > 0; --tiles, products += kBlockTileRows * kPanelColumns) {
    STROP_UNROLLED
    for (int i = 0; i < kBlockTileRows * kPanelVectors; ++i) Store(Splat(0), products + i * kLanes);
    const char* weights = unpacked;
    for (int64_t run = 0; run < runs; ++run) {
      const char* const scales = weights;
      const char* const header = staged;
      weights += kPanelWordBytes;
      staged += 8 * kBlockTileRows;
      Tile tile(header + 4 * kBlockTileRows);
      int64_t left = run_chunks;
      do {
        __builtin_prefetch(next, 0, 2);
        next += next_step;
        tile.AddChunk(weights, staged);
        weights += 4 * kPanelWordBytes;
        staged += kBlockTileRows * kBlockChunk;
      } while (--left > 0);
      // Keeps the compiler from holding the float accumulators in registers.
      asm volatile("" ::"r"(products) : "memory");
      Floats factors[kPanelVectors];
      LoadBlockNumbers(BlockNumber::kF32, scales, factors);
      STROP_UNROLLED
      for (int r = 0; r < kBlockTileRows; ++r) {
        const Floats scale = SplatStaged(header + 4 * r);
        STROP_UNROLLED
        for (int v = 0; v < kPanelVectors; ++v) {
          float* const total = products + r * kPanelColumns + v * kLanes;
          Store(hn::MulAdd(ToFloats(tile.Total(r, v)), factors[v] * scale, Load(total)), total);
        }
      }
    }
  }
}

// `Tile4` and `Tile8` may be the same type, which then has one function.
template <template <int> class Math, typename Tile4 = BlockTile<Math<4>>,
          typename Tile8 = BlockTile<Math<8>>>
void FillBlockMicrokernels(BlockMicrokernels& ukernels) {
  static_assert(kBlockRow.lanes == kLanes);
  ukernels.quantize = QuantizeBlockInput<Math>;
  ukernels.multiply_row = [](const BlockLayout& layout, const BlockStream* streams,
                             const char* staged) {
    (layout.bits == 4 ? MultiplyBlockRow<Math<4>, 4>
                      : MultiplyBlockRow<Math<8>, 8>)(layout, streams, staged);
  };
  ukernels.unpack = [](const BlockLayout& layout, const BlockPanel& panel, char* unpacked) {
    (layout.bits == 4 ? UnpackBlockPanel<Math<4>, 4> : UnpackBlockPanel<Math<8>, 8>)(layout, panel,
                                                                                     unpacked);
  };
  ukernels.multiply_tiles = [](const BlockLayout& layout, const char* unpacked, const char* staged,
                               int64_t tiles, const char* next, float* products) {
    (layout.bits == 4 ? MultiplyBlockTiles<Tile4>
                      : MultiplyBlockTiles<Tile8>)(layout, unpacked, staged, tiles, next, products);
  };
}

}  // namespace strop::simd::STROP_SIMD_ISA
