// Attention for a few queries, which is bound by reading the keys and values once.
#include "kernels/microkernels/per_isa/activations.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

using QuadTag = hn::Full128<float>;
using Quad = hn::Vec<QuadTag>;

constexpr int kMostRows = 3;
constexpr int64_t kLineFloats = 16;

// How far ahead of a row of b to prefetch, in floats: whole rows, and about as many bytes as can be
// on their way at once.
HWY_INLINE int64_t PrefetchDistance(const HeadProducts& p, int64_t row_length, int64_t least_rows) {
  constexpr int64_t kFloatsAhead = 1024;
  return Most(kFloatsAhead / (row_length * p.heads), least_rows) * p.b_step;
}

HWY_INLINE void Prefetch(const float* row, int64_t ahead) {
  // The address may lie past the array, where only an integer may point.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(row) + 4 * ahead));
}

template <typename Vector>
HWY_INLINE Quad SumOfQuads(Vector x) {
  if constexpr (sizeof(Vector) == sizeof(Quad)) {
    return x;
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return SumOfQuads(hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
}

// The sum of the lanes of each.
HWY_INLINE Quad SumsOfLanes(const Floats (&x)[4]) {
  const hn::Repartition<uint64_t, FloatTag> pairs;
  const auto fold = [&](Floats a, Floats b) {
    return hn::BitCast(pairs,
                       hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b));
  };
  const auto low = fold(x[0], x[1]);
  const auto high = fold(x[2], x[3]);
  return SumOfQuads(hn::BitCast(kFloats, hn::InterleaveLower(pairs, low, high)) +
                    hn::BitCast(kFloats, hn::InterleaveUpper(pairs, low, high)));
}

// The dot products of kRows rows of a with four rows of b, for each head.
template <int kRows>
HWY_NOINLINE void AddDotProducts(const HeadProducts& p, int64_t row, int64_t column,
                                 int64_t ahead) {
  const int64_t count = Least(p.columns - column, 4);
  const int64_t depth = p.depth;
  for (int64_t head = 0; head < p.heads; ++head) {
    const float* a = p.a + (head * p.rows + row) * depth;
    const float* b[4];
    Floats sums[kRows][4];
    STROP_UNROLLED
    for (int j = 0; j < 4; ++j) {
      b[j] = p.b + head * p.b_head_step + (column + Least(j, count - 1)) * p.b_step;
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) sums[r][j] = Splat(0);
    }
    const auto add = [&](int64_t i, int64_t lanes) HWY_ATTR {
      Floats queries[kRows];
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) queries[r] = LoadFirst(kFloats, a + r * depth + i, lanes);
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j) {
        const Floats key = LoadFirst(kFloats, b[j] + i, lanes);
        STROP_UNROLLED
        for (int r = 0; r < kRows; ++r) sums[r][j] = hn::MulAdd(queries[r], key, sums[r][j]);
      }
    };
    ForEachVector(depth, [&](int64_t i, int64_t lanes) {
      if (i % kLineFloats == 0) {
        STROP_UNROLLED
        for (int j = 0; j < 4; ++j) Prefetch(b[j] + i, ahead);
      }
      add(i, lanes);
    });
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      float* c = p.c + (head * p.rows + row + r) * p.columns + column;
      StoreFirst(LoadFirst(QuadTag(), c, count) + SumsOfLanes(sums[r]), c, count);
    }
  }
}

// Rows go in threes, but four as two and two.
HWY_INLINE int64_t RowsAtOnce(int64_t left) { return left == 4 ? 2 : Least(left, kMostRows); }

void MultiplyTransposed(const HeadProducts& p) {
  const int64_t ahead = PrefetchDistance(p, p.depth, 4);
  for (int64_t column = 0; column < p.columns; column += 4) {
    for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
      rows = RowsAtOnce(p.rows - row);
      (rows == 1   ? AddDotProducts<1>
       : rows == 2 ? AddDotProducts<2>
                   : AddDotProducts<3>)(p, row, column, ahead);
    }
  }
}

// Adds `count` rows of b, weighted by kRows rows of a, to kVectors vectors of c. Only a single
// vector may be cut short.
template <int kRows, int kVectors>
HWY_INLINE void AddWeightedVectors(const HeadProducts& p, const float* a, const float* b, float* c,
                                   int64_t count, int64_t lanes, int64_t ahead) {
  Floats sums[kRows][kVectors];
  STROP_UNROLLED
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int r = i / kVectors;
    sums[r][i % kVectors] = LoadFirst(kFloats, c + r * p.columns + i % kVectors * kLanes, lanes);
  }
  for (int64_t j = 0; j < count; ++j, b += p.b_step) {
    Floats weights[kRows];
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) weights[r] = Splat(a[r * p.depth + j]);
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      if (v * kLanes % kLineFloats == 0) Prefetch(b + v * kLanes, ahead);
      const Floats value = LoadFirst(kFloats, b + v * kLanes, lanes);
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) sums[r][v] = hn::MulAdd(weights[r], value, sums[r][v]);
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int r = i / kVectors;
    StoreFirst(sums[r][i % kVectors], c + r * p.columns + i % kVectors * kLanes, lanes);
  }
}

template <int kRows>
HWY_NOINLINE void AddWeightedRows(const HeadProducts& products, int64_t row, int64_t first,
                                  int64_t count, int64_t ahead) {
  // As many as hide the latency of a multiply-add, and no more than a usual head has.
  constexpr int kVectors = kRows == 1 && kLanes < 16 ? 8 : 4;
  const HeadProducts p = products;
  for (int64_t head = 0; head < p.heads; ++head) {
    const float* a = p.a + (head * p.rows + row) * p.depth + first;
    const float* b = p.b + head * p.b_head_step + first * p.b_step;
    float* c = p.c + (head * p.rows + row) * p.columns;
    int64_t i = 0;
    for (; i + kVectors * kLanes <= p.columns; i += kVectors * kLanes) {
      AddWeightedVectors<kRows, kVectors>(p, a, b + i, c + i, count, kLanes, ahead);
    }
    for (; i < p.columns; i += kLanes) {
      AddWeightedVectors<kRows, 1>(p, a, b + i, c + i, count, p.columns - i, ahead);
    }
  }
}

void Multiply(const HeadProducts& p) {
  // So many rows of b are read side by side. They stay in the L1 cache for all rows of a.
  const int64_t chunk = p.heads > 1 ? 8 : 16;
  const int64_t ahead = PrefetchDistance(p, p.columns, chunk);
  for (int64_t first = 0; first < p.depth; first += chunk) {
    for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
      rows = RowsAtOnce(p.rows - row);
      (rows == 1   ? AddWeightedRows<1>
       : rows == 2 ? AddWeightedRows<2>
                   : AddWeightedRows<3>)(p, row, first, Least(chunk, p.depth - first), ahead);
    }
  }
}

HWY_FLATTEN void SoftCap(float* x, int64_t count, float scale, float cap) {
  const Floats factor = Splat(scale / cap);
  for (int64_t i = 0; i < count; i += kLanes) {
    StoreFirst(Tanh(LoadFirst(kFloats, x + i, count - i) * factor) * Splat(cap), x + i, count - i);
  }
}

HWY_FLATTEN float ScaleAndMask(float* x, int64_t count, float scale, const float* mask) {
  Floats largest = Splat(-kInfinity);
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    Floats score = LoadFirst(kFloats, x + i, lanes) * Splat(scale);
    if (mask != nullptr) score = score + LoadFirst(kFloats, mask + i, lanes);
    StoreFirst(score, x + i, lanes);
    if (lanes < kLanes) score = hn::IfThenElse(hn::FirstN(kFloats, lanes), score, largest);
    largest = hn::Max(largest, score);
  });
  return hn::GetLane(hn::MaxOfLanes(kFloats, largest));
}

HWY_FLATTEN float Exponentiate(float* x, int64_t count, float largest) {
  Floats total = Splat(0);
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    const Floats power = ExpOfNegative(LoadFirst(kFloats, x + i, lanes) - Splat(largest));
    StoreFirst(power, x + i, lanes);
    total =
        total + (lanes < kLanes ? hn::IfThenElseZero(hn::FirstN(kFloats, lanes), power) : power);
  });
  return hn::GetLane(hn::SumOfLanes(kFloats, total));
}

}  // namespace

void AddAttentionRows(MicrokernelTable& ukernels) {
  ukernels.attention.rows = {Multiply, MultiplyTransposed, SoftCap, ScaleAndMask, Exponentiate};
}

}  // namespace strop::simd::STROP_SIMD_ISA
