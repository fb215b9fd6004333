#include "kernels/eigen/math/sum_min_max.h"

namespace strop {
namespace {

using lanes::kWidth;
using lanes::Lanes;

// The three reductions, each for Lanes and for single numbers.
struct Adding {
  static constexpr float kInitial = 0;
  template <typename T>
  T operator()(T a, T b) const {
    return a + b;
  }
};

struct Maximizing {
  static constexpr float kInitial = -lanes::kInfinity;
  Lanes operator()(Lanes a, Lanes b) const { return Max(a, b); }
  double operator()(double a, double b) const { return std::isnan(b) ? b : std::max(a, b); }
};

struct Minimizing {
  static constexpr float kInitial = lanes::kInfinity;
  Lanes operator()(Lanes a, Lanes b) const { return Min(a, b); }
  double operator()(double a, double b) const { return std::isnan(b) ? b : std::min(a, b); }
};

template <typename Pick>
double ExtremeOfRow(const float* x, int64_t count, Pick pick) {
  double extreme = Pick::kInitial;
  int64_t i = 0;
  if (count >= 2 * kWidth) {
    Lanes even = Pick::kInitial;
    Lanes odd = Pick::kInitial;
    for (; i + 2 * kWidth <= count; i += 2 * kWidth) {
      even = pick(even, Lanes::Load(x + i));
      odd = pick(odd, Lanes::Load(x + i + kWidth));
    }
    for (const double lane : pick(even, odd).ToArray()) extreme = pick(extreme, lane);
  }
  for (; i < count; ++i) extreme = pick(extreme, static_cast<double>(x[i]));
  return extreme;
}

// Accumulates each of the block's columns into its element of `totals`.
template <typename Combine>
void AccumulateColumns(const float* x, const ColumnBlock& block, double* totals, Combine combine) {
  std::array<float, ColumnBlock::kMostColumns> run;
  for (int64_t first = 0; first < block.rows; first += kLongestFloatSum) {
    std::copy_n(x + first * block.stride, block.columns, run.data());
    const int64_t end = std::min(block.rows, first + kLongestFloatSum);
    for (int64_t row = first + 1; row < end; ++row) {
      lanes::Map(run.data(), block.columns, combine, run.data(), x + row * block.stride);
    }
    for (int64_t i = 0; i < block.columns; ++i) {
      totals[i] = combine(totals[i], static_cast<double>(run[i]));
    }
  }
}

template <typename Combine>
ColumnResults CombineColumns(const float* x, const ColumnBlock& block, Combine combine) {
  ColumnResults totals;
  totals.fill(Combine::kInitial);
  // Narrow rows that are contiguous are read several at a time, as one wide row.
  const int64_t joined = ColumnBlock::kMostColumns / block.stride / kWidth * kWidth;
  int64_t done = 0;
  if (block.columns == block.stride && joined > 1 && block.rows >= 2 * joined) {
    const int64_t width = joined * block.columns;
    AccumulateColumns(x, {block.rows / joined, width, width}, totals.data(), combine);
    for (int64_t i = width - 1; i >= block.columns; --i) {
      totals[i - block.columns] = combine(totals[i - block.columns], totals[i]);
    }
    done = block.rows / joined * joined;
  }
  AccumulateColumns(x + done * block.stride, {block.rows - done, block.columns, block.stride},
                    totals.data(), combine);
  return totals;
}

ColumnResults SumColumns(const float* x, const ColumnBlock& block) {
  ColumnResults sums = CombineColumns(x, block, Adding());
  for (int64_t i = 0; i < block.columns; ++i) {
    if (std::isfinite(sums[i])) continue;
    sums[i] = 0;
    for (int64_t row = 0; row < block.rows; ++row) sums[i] += x[row * block.stride + i];
  }
  return sums;
}

}  // namespace

void ForEachColumnBlock(
    const MiddleAxis& shape, Region blocks,
    absl::FunctionRef<void(const ColumnBlock&, int64_t outer, int64_t inner)> body) {
  const int64_t width = std::min(shape.inner, ColumnBlock::kMostColumns);
  const int64_t across = CeilDivide(shape.inner, width);
  for (int64_t i = blocks.begin; i < blocks.end; ++i) {
    const int64_t inner = i % across * width;
    body({shape.size, std::min(width, shape.inner - inner), shape.inner}, i / across, inner);
  }
}

double ReduceRow(SumMinMax total, const float* x, int64_t count) {
  if (total == SumMinMax::kSum) return SumOfTerms(x, count, [](auto value) { return value; });
  return total == SumMinMax::kMax ? ExtremeOfRow(x, count, Maximizing())
                                  : ExtremeOfRow(x, count, Minimizing());
}

ColumnResults ReduceColumns(SumMinMax total, const float* x, const ColumnBlock& block) {
  if (total == SumMinMax::kSum) return SumColumns(x, block);
  return total == SumMinMax::kMax ? CombineColumns(x, block, Maximizing())
                                  : CombineColumns(x, block, Minimizing());
}

}  // namespace strop
