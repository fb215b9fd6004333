// Sums and extremes of floats, along rows or down columns.
//
// A sum adds only a short run of terms in float before it goes into a double, so its error does not
// grow with its length; one that overflows is done again in double. NaN passes through.
#pragma once

#include <array>
#include <cmath>

#include "absl/functional/function_ref.h"

#include "kernels/core/binder.h"
#include "kernels/core/middle_axis.h"
#include "kernels/eigen/math/lanes.h"

namespace strop {

enum class SumMinMax : uint8_t { kSum, kMax, kMin };

// Neighbouring columns of a row-major matrix.
struct ColumnBlock {
  static constexpr int64_t kMostColumns = 128;

  int64_t rows = 0;
  int64_t columns = 0;
  // From one row to the next.
  int64_t stride = 0;
};
using ColumnResults = std::array<double, ColumnBlock::kMostColumns>;

// Blocks that span a tensor's middle axis cover it. This visits those of `blocks`, and gives `body`
// the indices of each one's first column.
void ForEachColumnBlock(
    const MiddleAxis& shape, Region blocks,
    absl::FunctionRef<void(const ColumnBlock&, int64_t outer, int64_t inner)> body);

// Adds a phase that works along the middle axis of `job->shape`: kRows on rows if that axis is the
// last, and otherwise kColumns on the blocks above. `cost` is per element.
template <auto kRows, auto kColumns, typename Job>
void AddMiddleAxisPhase(const Job* job, int64_t cost, Binder& binder) {
  const MiddleAxis& shape = job->shape;
  if (shape.inner == 1) return binder.AddPhase<kRows>(job, shape.outer, shape.size * cost);
  const int64_t width = std::min(shape.inner, ColumnBlock::kMostColumns);
  binder.AddPhase<kColumns>(job, shape.outer * CeilDivide(shape.inner, width),
                            shape.size * width * cost);
}

double ReduceRow(SumMinMax total, const float* x, int64_t count);
ColumnResults ReduceColumns(SumMinMax total, const float* x, const ColumnBlock& block);

// How many terms are added up in float.
inline constexpr int64_t kLongestFloatSum = 32;

// The sum of term(x[i]), where `term` takes both Lanes and a double.
template <typename Term>
double SumOfTerms(const float* x, int64_t count, Term term) {
  using lanes::kWidth;
  using lanes::Lanes;
  constexpr int64_t kStep = 4 * kWidth;  // Four additions at once hide their latency.
  const auto term_at = [&](int64_t i) -> Lanes { return term(Lanes::Load(x + i)); };
  double sum = 0;
  int64_t i = 0;
  while (i + kWidth <= count) {
    const int64_t end = std::min(count, i + kLongestFloatSum * kStep);
    Lanes a = 0, b = 0, c = 0, d = 0;
    for (; i + kStep <= end; i += kStep) {
      a = a + term_at(i);
      b = b + term_at(i + kWidth);
      c = c + term_at(i + 2 * kWidth);
      d = d + term_at(i + 3 * kWidth);
    }
    for (; i + kWidth <= end; i += kWidth) a = a + term_at(i);
    sum += lanes::packets::predux(((a + b) + (c + d)).packet);
  }
  if (!std::isfinite(sum)) {
    sum = 0;
    i = 0;
  }
  for (; i < count; ++i) sum += term(static_cast<double>(x[i]));
  return sum;
}

}  // namespace strop
