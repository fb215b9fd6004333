// Slices of a tensor along some of its axes, as reductions, softmax and normalizations need them.
#pragma once

#include <cmath>

#include "absl/functional/function_ref.h"

#include "kernels/reference/region_work.h"

namespace strop {

// The elements whose indices differ only on the chosen axes.
struct AxisSlice {
  // Its index among the slices, in row-major order of the other axes.
  int64_t number = 0;
  // The offset of its first element.
  int64_t start = 0;
  int64_t size = 1;
  // The sizes and strides of the chosen axes.
  Dims dims;
  Dims strides;

  // Calls visit(offset) for each element, in row-major order.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    Dims index(dims.size(), 0);
    for (int64_t i = 0; i < size; ++i, NextIndex(index, dims)) {
      visit(start + OffsetOf(index, strides));
    }
  }

  // The sum of term(offset).
  template <typename Term>
  double Sum(const Term& term) const {
    double sum = 0;
    ForEach([&](int64_t offset) { sum += term(offset); });
    return sum;
  }

  // The offset of an element, where there is just one chosen axis.
  int64_t At(int64_t place) const { return start + place * strides.front(); }
};

// A phase whose tasks are `slices` equal slices of input 0.
absl::Status BindSlices(const Problem& problem, Binder& binder, RegionWork work, int64_t slices);

// For an operator that makes one element of each slice.
template <RegionWork kWork>
absl::Status BindReduction(const Problem& problem, Binder& binder) {
  return BindSlices(problem, binder, kWork, problem.output().count());
}

// The number of slices along the axis that the operator's parameters name, which is not empty.
int64_t SlicesOnAxis(const Problem& problem);

template <RegionWork kWork>
absl::Status BindSlicesOnAxis(const Problem& problem, Binder& binder) {
  return BindSlices(problem, binder, kWork, SlicesOnAxis(problem));
}

// Calls `body` for the slices whose numbers are in `region`. `axes` count from the front. Never
// fails.
absl::Status ForEachSlice(DimSpan dims, DimSpan axes, Region region,
                          absl::FunctionRef<void(const AxisSlice&)> body);

// The same for input 0, along the axis that the operator's parameters name.
absl::Status ForEachSliceOnAxis(const KernelCall& call, Region region,
                                absl::FunctionRef<void(const AxisSlice&)> body);

struct ExtremeChoice {
  bool largest = true;
  // Whether a tie goes to the last index rather than the first.
  bool last = false;
};

// The place of the extreme element in a slice along one axis. NaN beats every number.
template <typename Wide>
int64_t PlaceOfExtreme(const ElementReader<Wide>& x, const AxisSlice& slice, ExtremeChoice choice) {
  const auto beats = [&](Wide a, Wide b) {
    return (choice.largest ? a > b : a < b) || (std::isnan(a) && !std::isnan(b));
  };
  int64_t best = 0;
  for (int64_t place = 1; place < slice.size; ++place) {
    const Wide next = x[slice.At(place)];
    const Wide held = x[slice.At(best)];
    if (choice.last ? !beats(held, next) : beats(next, held)) best = place;
  }
  return best;
}

// The largest element, NaN if there is one, or minus infinity if there are none.
double LargestIn(const ElementReader<double>& x, const AxisSlice& slice);

}  // namespace strop
