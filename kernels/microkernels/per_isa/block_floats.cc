// Block-quantized weights in float arithmetic, and the epilogue of all their products.
#include "kernels/microkernels/per_isa/block_panel.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// A number at place p of a 16-bit half becomes a float by one mask, which also lets an exponent
// through: the one at which the number's lowest bit is worth 1. The float is then the number plus
// this base.
template <int kBits>
constexpr float BaseOfPlace(int place) {
  return static_cast<float>(1 << (23 - place % (16 / kBits) * kBits));
}

// Calls body(place, v, number + base) for each number in one word of every column.
template <int kBits, typename Body>
HWY_INLINE void ForEachNumber(const char* words, const Body& body) {
  constexpr int kPerHalf = 16 / kBits;
  STROP_UNROLLED
  for (int half = 0; half < 2; ++half) {
    Ints halves[kPanelVectors];
    STROP_UNROLLED
    for (int v = 0; v < kPanelVectors; ++v) {
      const Ints word = LoadAs(kInts, words + v * kVectorBytes);
      halves[v] = hn::Or(half == 0 ? word : hn::ShiftRight<16>(word), SplatInt(0x7F800000));
    }
    STROP_UNROLLED
    for (int i = 0; i < kPerHalf * kPanelVectors; ++i) {
      const int shift = i / kPanelVectors * kBits;
      const Ints mask = SplatInt((150 - shift) << 23 | ((1 << kBits) - 1) << shift);
      body(half * kPerHalf + i / kPanelVectors, i % kPanelVectors,
           hn::BitCast(kFloats, hn::And(halves[i % kPanelVectors], mask)));
    }
  }
}

// One block's zero points, for the numbers as they are packed.
HWY_INLINE void LoadZeroPoints(const BlockLayout& layout, const BlockPanel& panel, int64_t block,
                               Floats (&zeros)[kPanelVectors]) {
  const float middle = layout.bits == 4 ? 8 : 128;
  if (layout.zero_points == BlockNumber::kNone) {
    STROP_UNROLLED
    for (Floats& zero : zeros) zero = Splat(middle);
    return;
  }
  const char* const zero_points = panel.zero_points + block * layout.zero_point_bytes;
  PrefetchBlockNumbers(zero_points);
  LoadBlockNumbers(layout.zero_points, zero_points, zeros);
  STROP_UNROLLED
  for (Floats& zero : zeros) zero = zero + Splat(middle - layout.middle_zero_point);
}

template <int kBits>
HWY_FLATTEN void MultiplyFloatsOf(const BlockLayout& layout, const BlockPanel& panel,
                                  const float* x, float* products) {
  constexpr int kPerWord = 32 / kBits;
  constexpr int kPerHalf = kPerWord / 2;
  // Several sums for each vector hide the latency of an FMA.
  constexpr int kCopies = 4 / kPanelVectors;
  STROP_UNROLLED
  for (int v = 0; v < kPanelVectors; ++v) Store(Splat(0), products + v * kLanes);
  const char* words = panel.weights;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    Floats numbers[kPanelVectors];
    LoadZeroPoints(layout, panel, block, numbers);
    Floats zeros[kPerHalf * kPanelVectors];
    STROP_UNROLLED
    for (int i = 0; i < kPerHalf * kPanelVectors; ++i) {
      zeros[i] = numbers[i % kPanelVectors] + Splat(BaseOfPlace<kBits>(i / kPanelVectors));
    }
    Floats sums[kCopies * kPanelVectors];
    STROP_UNROLLED
    for (Floats& sum : sums) sum = Splat(0);
    for (const float* end = x + layout.block_chunks * kBlockChunk; x < end;
         x += kPerWord, words += kPanelWordBytes) {
      PrefetchWeights<kPanelWordBytes>(words);
      ForEachNumber<kBits>(words, [&](int place, int v, Floats based) {
        Floats& sum = sums[place % kCopies * kPanelVectors + v];
        sum = hn::MulAdd(based - zeros[place % kPerHalf * kPanelVectors + v], Splat(x[place]), sum);
      });
    }
    const char* const scales = panel.scales + block * layout.scale_bytes;
    PrefetchBlockNumbers(scales);
    LoadBlockNumbers(layout.scales, scales, numbers);
    STROP_UNROLLED
    for (int v = 0; v < kPanelVectors; ++v) {
      if constexpr (kCopies == 2) sums[v] = sums[v] + sums[kPanelVectors + v];
      Store(hn::MulAdd(sums[v], numbers[v], Load(products + v * kLanes)), products + v * kLanes);
    }
  }
}

template <int kBits>
HWY_FLATTEN void DequantizeChunksOf(const BlockLayout& layout, const BlockPanel& panel,
                                    int64_t first_chunk, int64_t chunks, float* weights) {
  constexpr int kPerWord = 32 / kBits;
  constexpr int64_t kChunkBytes = kBlockChunk / kPerWord * kPanelWordBytes;
  const char* words = panel.weights + first_chunk * kChunkBytes;
  int64_t skipped = first_chunk % layout.block_chunks;
  for (int64_t block = first_chunk / layout.block_chunks; chunks > 0; ++block, skipped = 0) {
    Floats scales[kPanelVectors];
    Floats zeros[kPanelVectors];
    LoadBlockNumbers(layout.scales, panel.scales + block * layout.scale_bytes, scales);
    LoadZeroPoints(layout, panel, block, zeros);
    const int64_t count = Least(chunks, layout.block_chunks - skipped);
    for (const char* end = words + count * kChunkBytes; words < end;
         words += kPanelWordBytes, weights += kPerWord * kPanelColumns) {
      PrefetchWeights<kPanelWordBytes>(words);
      ForEachNumber<kBits>(words, [&](int place, int v, Floats based) {
        Store((based - Splat(BaseOfPlace<kBits>(place)) - zeros[v]) * scales[v],
              weights + place * kPanelColumns + v * kLanes);
      });
    }
    chunks -= count;
  }
}

template <int kRows>
HWY_INLINE void AddZeroPointTerms(const BlockLayout& layout, const BlockPanel& panel,
                                  const float* sums, float* products) {
  Floats totals[kRows * kPanelVectors];
  STROP_UNROLLED
  for (int i = 0; i < kRows * kPanelVectors; ++i) totals[i] = Load(products + i * kLanes);
  for (int64_t block = 0; block < layout.blocks; ++block) {
    Floats scales[kPanelVectors];
    Floats offsets[kPanelVectors];
    LoadBlockNumbers(layout.scales, panel.scales + block * layout.scale_bytes, scales);
    LoadZeroPoints(layout, panel, block, offsets);
    STROP_UNROLLED
    for (int v = 0; v < kPanelVectors; ++v) {
      offsets[v] = (Splat(layout.bits == 4 ? 8 : 128) - offsets[v]) * scales[v];
    }
    STROP_UNROLLED
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      const int v = i % kPanelVectors;
      const Floats sum = Splat(sums[i / kPanelVectors * (layout.blocks + 1) + block]);
      totals[i] = hn::MulAdd(offsets[v], sum, totals[i]);
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kRows * kPanelVectors; ++i) Store(totals[i], products + i * kLanes);
}

void FinishBlockProducts(const BlockLayout& layout, const BlockPanel& panel,
                         const BlockResults& results) {
  const int64_t sums_step = layout.blocks + 1;
  if (layout.zero_points != BlockNumber::kNone && results.sums != nullptr) {
    constexpr int kRowsAtOnce = 4;
    int64_t row = 0;
    for (; row + kRowsAtOnce <= results.rows; row += kRowsAtOnce) {
      AddZeroPointTerms<kRowsAtOnce>(layout, panel, results.sums + row * sums_step,
                                     results.products + row * kPanelColumns);
    }
    for (; row < results.rows; ++row) {
      AddZeroPointTerms<1>(layout, panel, results.sums + row * sums_step,
                           results.products + row * kPanelColumns);
    }
  }

  const Epilogue epilogue = results.epilogue;
  const Floats low = Splat(epilogue.floats.low);
  const Floats high = Splat(epilogue.floats.high);
  for (int64_t column = 0; column < results.columns; column += kLanes) {
    const int64_t lanes = results.columns - column;
    const Floats bias =
        epilogue.bias == nullptr
            ? Splat(0)
            : LoadFirst(kFloats, static_cast<const float*>(epilogue.bias) + column, lanes);
    for (int64_t row = 0; row < results.rows; ++row) {
      Floats y = Load(results.products + row * kPanelColumns + column);
      if (results.column_sums != nullptr) {
        y = hn::MulAdd(Load(results.column_sums + column),
                       Splat(results.sums[row * sums_step + layout.blocks]), y);
      }
      y = y + bias;
      const int64_t at = row * results.output_step + 4 * column;
      if (epilogue.residual != nullptr) y = y + LoadFirst(kFloats, epilogue.residual + at, lanes);
      StoreFirst(Clamp(y, low, high), epilogue.output + at, lanes);
    }
  }
  if (epilogue.floats.activation.kind == ActivationKind::kNone) return;
  constexpr int64_t kRowsToActivate = 8;
  for (int64_t first = 0; first < results.rows; first += kRowsToActivate) {
    char* rows[kRowsToActivate];
    const int64_t count = Least(kRowsToActivate, results.rows - first);
    for (int64_t i = 0; i < count; ++i)
      rows[i] = epilogue.output + (first + i) * results.output_step;
    ActivateRows(epilogue.floats.activation, rows, count, results.columns);
  }
}

}  // namespace

void AddBlockFloats(MicrokernelTable& ukernels) {
  static_assert(kPanelVectors <= kF32Row.max_nr_vectors);
  ukernels.blocks.multiply_floats = [](const BlockLayout& layout, const BlockPanel& panel,
                                       const float* x, float* products) {
    (layout.bits == 4 ? MultiplyFloatsOf<4> : MultiplyFloatsOf<8>)(layout, panel, x, products);
  };
  ukernels.blocks.dequantize = [](const BlockLayout& layout, const BlockPanel& panel,
                                  int64_t first_chunk, int64_t chunks, float* weights) {
    (layout.bits == 4 ? DequantizeChunksOf<4> : DequantizeChunksOf<8>)(layout, panel, first_chunk,
                                                                       chunks, weights);
  };
  ukernels.blocks.finish = FinishBlockProducts;
}

}  // namespace strop::simd::STROP_SIMD_ISA
