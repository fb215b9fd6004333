// The quantized GEMM microkernels, whose int32 sums are exact. Highway has no such operation, and
// x86's pmaddubsw saturates. So without a four-way dot product (VNNI), both operands are
// widened to int16.
#include "kernels/microkernels/per_isa/x86/byte_rounder.h"
#include "kernels/microkernels/per_isa/x86/dot_products.h"
#include "kernels/microkernels/per_isa/x86/gemm_tile.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Takes a vector of columns at a time, and rounds four rows of it together.
template <IntegerEpilogue::Kind kKind>
HWY_INLINE void RequantizeAs(const Ints* sums, int64_t vectors, const int64_t* offsets,
                             int64_t rows, int64_t channel, int64_t columns,
                             const Epilogue& epilogue) {
  using Kind = IntegerEpilogue::Kind;
  const IntegerEpilogue& integers = *epilogue.integers;
  const ByteRounder<kVectorBytes> round(integers.packing);
  const Floats low = Splat(integers.output.low);
  const Floats high = Splat(integers.output.high);
  const Floats unshift = Splat(static_cast<float>(integers.output.zero_point) - kRoundingShift);
  const Floats own_multiplier = Splat(integers.sum_multipliers[0]);
  const Floats residual_multiplier = Splat(integers.sum_multipliers[1]);
  const ByteFormat format = integers.residual;
  char* const output = epilogue.output;
  const char* const residual = epilogue.residual;
  ForEachVector(columns, [&](int64_t column, int64_t lanes) {
    const Floats multiplier = Load(epilogue.multipliers + channel + column);
    // A row past the last repeats that one.
    const auto total = [&](int64_t row) {
      const int64_t r = Least(row, rows - 1);
      Floats scaled = ToFloats(sums[r * vectors + column / kLanes]) * multiplier;
      if (kKind == Kind::kScaled) return scaled;
      if (kKind == Kind::kRoundedSum) {
        scaled = hn::Min(hn::Max(scaled, low), high) + Splat(kRoundingShift) + unshift;
      }
      return scaled * own_multiplier +
             ToFloats(LoadCentred(residual + offsets[r] + column, lanes, format)) *
                 residual_multiplier;
    };
    for (int64_t first = 0; first < rows; first += 4) {
      const auto bytes =
          round.InOrder(total(first), total(first + 1), total(first + 2), total(first + 3));
      STROP_UNROLLED
      for (int r = 0; r < 4; ++r) {
        if (first + r < rows)
          StoreFirst(PartOf<4>(bytes, r), output + offsets[first + r] + column, lanes);
      }
    }
  });
}

// Kind::kScaled, in registers. As many rows as fit share a vector of bytes.
template <int kMr, int kNrVectors, typename Offsets>
HWY_INLINE void ScaleAndStore(const Epilogue& epilogue, const Ints (&sums)[kMr][kNrVectors],
                              const Offsets& offsets, int64_t columns) {
  constexpr int kRows = 4 / kNrVectors;
  constexpr int kQuartersPerRow = 4 / kRows;
  const ByteRounder<kVectorBytes> round(epilogue.integers->packing);
  Floats multipliers[kNrVectors];
  STROP_UNROLLED
  for (int v = 0; v < kNrVectors; ++v) multipliers[v] = Load(epilogue.multipliers + v * kLanes);
  char* const output = epilogue.output;
  STROP_UNROLLED
  for (int first = 0; first < kMr; first += kRows) {
    const auto scaled = [&](int quarter) {
      const int64_t v = Least(quarter % kQuartersPerRow, kNrVectors - 1);
      return ToFloats(sums[Least(first + quarter / kQuartersPerRow, kMr - 1)][v]) * multipliers[v];
    };
    const auto bytes = round.InOrder(scaled(0), scaled(1), scaled(2), scaled(3));
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      if (first + r < kMr)
        StoreFirst(PartOf<kRows>(bytes, r), output + offsets[first + r], columns);
    }
  }
}

struct IntegerMath {
  using Sum = Ints;
  using Weights = Ints;
  using KGroup = Ints;
  static constexpr bool kActivates = false;
  static constexpr int64_t kWeightBytes = kVectorBytes;

  static HWY_INLINE Ints LoadWeights(const char* panel) { return LoadAs(kInts, panel); }
  static HWY_INLINE Ints Broadcast(const char* k_group) {
    int32_t bits = 0;
    __builtin_memcpy(&bits, k_group, sizeof(bits));
    return SplatInt(bits);
  }

  template <int kMr, int kNrVectors>
  static HWY_INLINE void Start(const GemmBlock& block, int64_t /*first_row*/,
                               Ints (&sums)[kMr][kNrVectors]) {
    StartWithBias(block, sums);
  }

  template <int kMr, int kNrVectors, typename Offsets>
  static HWY_INLINE void Finish(const GemmBlock& block, Ints (&sums)[kMr][kNrVectors],
                                const Offsets& offsets) {
    const Epilogue& epilogue = block.epilogue;
    if (epilogue.integers->kind == IntegerEpilogue::Kind::kScaled) {
      if (block.columns == kNrVectors * kLanes) {
        return ScaleAndStore(epilogue, sums, offsets, kNrVectors * kLanes);
      }
      if constexpr (kHasMasks) return ScaleAndStore(epilogue, sums, offsets, block.columns);
    }
    if (epilogue.integers->kind == IntegerEpilogue::Kind::kAccumulator &&
        block.columns == kNrVectors * kLanes) {
      char* const output = epilogue.output;
      STROP_UNROLLED
      for (int i = 0; i < kMr * kNrVectors; ++i) {
        Store(sums[i / kNrVectors][i % kNrVectors],
              output + offsets[i / kNrVectors] + i % kNrVectors * kVectorBytes);
      }
      return;
    }
    // Copies, since taking the address of the sums would keep them out of registers.
    Ints tile[kMr * kNrVectors];
    int64_t places[kMr];
    STROP_UNROLLED
    for (int i = 0; i < kMr * kNrVectors; ++i) {
      tile[i] = sums[i / kNrVectors][i % kNrVectors];
      places[i / kNrVectors] = offsets[i / kNrVectors];
    }
    RequantizeTile(tile, kNrVectors, places, kMr, 0, block.columns, epilogue);
  }
};

struct Int16Math : IntegerMath {
  static constexpr int kSpareRegisters = kHasVnni ? 0 : 1;

  static HWY_INLINE Ints MultiplyAdd(Ints k_group, Ints weights, Ints sum) {
    return AddPairProducts(k_group, weights, sum);
  }
};

#ifdef STROP_VNNI
struct Int8Math : IntegerMath {
  static constexpr int kSpareRegisters = 0;

  static HWY_INLINE Ints MultiplyAdd(Ints k_group, Ints weights, Ints sum) {
    return AddQuadProducts(k_group, weights, sum);
  }

  template <int kMr, int kNrVectors>
  static HWY_INLINE void Start(const GemmBlock& block, int64_t first_row,
                               Ints (&sums)[kMr][kNrVectors]) {
    StartWithBias(block, sums);
    if (HWY_LIKELY(block.row_sums == nullptr)) return;
    STROP_UNROLLED
    for (int r = 0; r < kMr; ++r) {
      const Ints row_sum = SplatInt(block.row_sums[first_row + r]);
      STROP_UNROLLED
      for (int v = 0; v < kNrVectors; ++v) {
        sums[r][v] -= row_sum * LoadAs(kInts, block.weight_zero_points + v * kLanes);
      }
    }
  }
};
#else
struct WideningMath : Int16Math {
  static constexpr int64_t kWeightBytes = kVectorBytes / 2;

  static HWY_INLINE Ints LoadWeights(const char* panel) {
    constexpr hn::ScalableTag<int16_t> kShorts;
    const auto bytes = LoadAs(hn::Rebind<int8_t, hn::ScalableTag<int16_t>>(), panel);
    return hn::BitCast(kInts, hn::PromoteTo(kShorts, bytes));
  }
};
#endif

}  // namespace

HWY_NOINLINE HWY_FLATTEN void RequantizeTile(const Ints* sums, int64_t vectors,
                                             const int64_t* offsets, int64_t rows, int64_t channel,
                                             int64_t columns, const Epilogue& epilogue) {
  using enum IntegerEpilogue::Kind;
  switch (epilogue.integers->kind) {
    case kAccumulator:
      return ForEachVector(columns, [&, output = epilogue.output](int64_t column, int64_t lanes) {
        for (int64_t r = 0; r < rows; ++r) {
          StoreFirst(sums[r * vectors + column / kLanes], output + offsets[r] + 4 * column, lanes);
        }
      });
    case kScaled:
      return RequantizeAs<kScaled>(sums, vectors, offsets, rows, channel, columns, epilogue);
    case kRoundedSum:
      return RequantizeAs<kRoundedSum>(sums, vectors, offsets, rows, channel, columns, epilogue);
    case kScaledSum:
      return RequantizeAs<kScaledSum>(sums, vectors, offsets, rows, channel, columns, epilogue);
  }
}

void GemmInt16(const GemmBlock& block) {
  static_assert(kInt16Row.lanes == kLanes);
  MultiplyBlock<Int16Math, kInt16Row.max_nr_vectors>(block);
}

#ifdef STROP_VNNI
void GemmInt8(const GemmBlock& block) {
  static_assert(kInt8Row.lanes == kLanes && !kInt8Row.has_signed_input);
  MultiplyBlock<Int8Math, kInt8Row.max_nr_vectors>(block);
}
#else
void AddWideningGemm(MicrokernelTable& ukernels) {
  ukernels.gemm_widening = MultiplyBlock<WideningMath, kInt16Row.max_nr_vectors>;
}
#endif

}  // namespace strop::simd::STROP_SIMD_ISA
