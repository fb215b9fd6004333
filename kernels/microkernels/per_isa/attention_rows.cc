// Attention for a few queries, which is bound by reading the keys and values once.
#include "kernels/microkernels/per_isa/attention_exp.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

using QuadTag = hn::Full128<float>;
using Quad = hn::Vec<QuadTag>;

constexpr int kMostRows = 3;

// Rows of b that are read side by side, which are `step` apart. One core reads memory nearly half
// as fast again from several places at once as from one, and software prefetches only slow that.
struct Streams {
  int64_t first;
  int64_t step;
  int64_t count;
};

// Calls body(streams, first row of a, rows of a) until each pair of rows has been visited. The rows
// of b stay in the L1 cache for all rows of a.
template <typename Body>
HWY_INLINE void ForEachPass(int64_t a_rows, int64_t b_rows, int64_t most_streams,
                            const Body& body) {
  // An odd step keeps the streams out of each other's sets of the cache.
  const int64_t step = ((b_rows + most_streams - 1) / most_streams) | 1;
  const int64_t whole = b_rows / step;
  for (int64_t first = 0; first < step; ++first) {
    const Streams streams = {first, step, whole + (whole * step + first < b_rows ? 1 : 0)};
    for (int64_t row = 0, rows = 0; row < a_rows; row += rows) {
      // Four go as two and two.
      rows = a_rows - row == 4 ? 2 : Least(a_rows - row, kMostRows);
      body(streams, row, rows);
    }
  }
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

// The dot products of kRows rows of a with up to four rows of b, for each head. A row fills at
// least a vector.
template <int kRows>
HWY_NOINLINE HWY_FLATTEN void AddDotProducts(const HeadProducts& p, const Streams& streams,
                                             int64_t row) {
  const int64_t depth = p.depth;
  for (int64_t head = 0; head < p.heads; ++head) {
    const float* a = p.a + (head * p.rows + row) * depth;
    const float* b[4];
    Floats sums[kRows][4];
    STROP_UNROLLED
    for (int j = 0; j < 4; ++j) {
      b[j] = p.b + head * p.b_head_step +
             (streams.first + Least(j, streams.count - 1) * streams.step) * p.b_step;
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) sums[r][j] = Splat(0);
    }
    const auto add = [&](const auto& load) {
      Floats queries[kRows];
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) queries[r] = load(a + r * depth);
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j) {
        const Floats key = load(b[j]);
        STROP_UNROLLED
        for (int r = 0; r < kRows; ++r) sums[r][j] = hn::MulAdd(queries[r], key, sums[r][j]);
      }
    };
    // The vectors end with the row, so the first one overlaps the second.
    if (const int64_t rest = depth % kLanes; rest != 0) {
      add([&](const float* x) { return hn::IfThenElseZero(hn::FirstN(kFloats, rest), Load(x)); });
    }
    for (int64_t i = depth % kLanes; i < depth; i += kLanes) {
      add([&](const float* x) { return Load(x + i); });
    }
    float dots[kRows][4];
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) Store(SumsOfLanes(sums[r]), dots[r]);
    float* c = p.c + (head * p.rows + row) * p.columns + streams.first;
    STROP_UNROLLED
    for (int j = 0; j < 4; ++j) {
      if (j == streams.count) break;
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) c[r * p.columns + j * streams.step] += dots[r][j];
    }
  }
}

HWY_NOINLINE void AddShortDotProducts(const HeadProducts& p) {
  for (int64_t row = 0; row < p.heads * p.rows; ++row) {
    const float* b = p.b + row / p.rows * p.b_head_step;
    for (int64_t j = 0; j < p.columns; ++j) {
      float sum = 0;
      for (int64_t i = 0; i < p.depth; ++i) sum += p.a[row * p.depth + i] * b[j * p.b_step + i];
      p.c[row * p.columns + j] += sum;
    }
  }
}

void MultiplyTransposed(const HeadProducts& p) {
  if (p.depth < kLanes) return AddShortDotProducts(p);
  ForEachPass(p.rows, p.columns, 4, [&](const Streams& streams, int64_t row, int64_t rows) {
    (rows == 1   ? AddDotProducts<1>
     : rows == 2 ? AddDotProducts<2>
                 : AddDotProducts<3>)(p, streams, row);
  });
}

// Adds the streams' rows of b, weighted by kRows rows of a, to kVectors vectors of c. Only a single
// vector may be cut short.
template <int kRows, int kVectors>
HWY_INLINE void AddWeightedVectors(const HeadProducts& p, const Streams& streams, const float* a,
                                   const float* b, float* c, int64_t lanes) {
  Floats sums[kRows][kVectors];
  STROP_UNROLLED
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int r = i / kVectors;
    sums[r][i % kVectors] = LoadFirst(kFloats, c + r * p.columns + i % kVectors * kLanes, lanes);
  }
  for (int64_t j = 0; j < streams.count; ++j) {
    Floats weights[kRows];
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) weights[r] = Splat(a[r * p.depth + j * streams.step]);
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      const Floats value = LoadFirst(kFloats, b + j * streams.step * p.b_step + v * kLanes, lanes);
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
HWY_NOINLINE void AddWeightedRows(const HeadProducts& products, const Streams& given, int64_t row) {
  // As many as hide the latency of a multiply-add, and no more than a usual head has.
  constexpr int kVectors = kRows == 1 && kLanes < 16 ? 8 : 4;
  const HeadProducts p = products;
  const Streams streams = given;
  for (int64_t head = 0; head < p.heads; ++head) {
    const float* a = p.a + (head * p.rows + row) * p.depth + streams.first;
    const float* b = p.b + head * p.b_head_step + streams.first * p.b_step;
    float* c = p.c + (head * p.rows + row) * p.columns;
    int64_t i = 0;
    for (; i + kVectors * kLanes <= p.columns; i += kVectors * kLanes) {
      AddWeightedVectors<kRows, kVectors>(p, streams, a, b + i, c + i, kLanes);
    }
    for (; i < p.columns; i += kLanes) {
      AddWeightedVectors<kRows, 1>(p, streams, a, b + i, c + i, p.columns - i);
    }
  }
}

void Multiply(const HeadProducts& p) {
  ForEachPass(p.rows, p.depth, 8, [&](const Streams& streams, int64_t row, int64_t rows) {
    (rows == 1   ? AddWeightedRows<1>
     : rows == 2 ? AddWeightedRows<2>
                 : AddWeightedRows<3>)(p, streams, row);
  });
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
    const Floats power = AttentionWeight(LoadFirst(kFloats, x + i, lanes) - Splat(largest));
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
