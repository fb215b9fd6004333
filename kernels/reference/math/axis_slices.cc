#include "kernels/reference/math/axis_slices.h"

#include <algorithm>
#include <limits>

#include "kernels/reference/math/arithmetic.h"
#include "schema/ops/axes.h"
#include "schema/ops/shape_rules.h"

namespace strop {

absl::Status BindSlices(const Problem& problem, Binder& binder, RegionWork work, int64_t slices) {
  constexpr int64_t kCostPerElement = 8;
  const int64_t size = problem.input().count() / std::max<int64_t>(slices, 1);
  return BindWork(binder, work, slices, kCostPerElement * size);
}

int64_t SlicesOnAxis(const Problem& problem) {
  const Operand& input = problem.input();
  return input.count() / input.dims[WrapAxis(AxisOf(problem), input.rank())];
}

absl::Status ForEachSlice(DimSpan dims, DimSpan axes, Region region,
                          absl::FunctionRef<void(const AxisSlice&)> body) {
  const Dims strides = DenseStrides(dims);
  const Dims slice_dims = Permuted(Dims(dims.begin(), dims.end()), axes);
  const int64_t size = ElementCount(slice_dims);
  Dims others(dims.begin(), dims.end());
  for (const int64_t axis : axes) others[axis] = 1;
  AxisSlice slice{.size = size, .dims = slice_dims, .strides = Permuted(strides, axes)};
  Dims index = IndexAt(region.begin, others);
  for (slice.number = region.begin; slice.number < region.end; ++slice.number) {
    slice.start = OffsetOf(index, strides);
    body(slice);
    NextIndex(index, others);
  }
  return absl::OkStatus();
}

absl::Status ForEachSliceOnAxis(const KernelCall& call, Region region,
                                absl::FunctionRef<void(const AxisSlice&)> body) {
  const int64_t axis = WrapAxis(AxisOf(call.problem), call.input().rank());
  return ForEachSlice(call.input().dims, {axis}, region, body);
}

double LargestIn(const ElementReader<double>& x, const AxisSlice& slice) {
  double largest = -std::numeric_limits<double>::infinity();
  slice.ForEach([&](int64_t offset) { largest = wide::Max(largest, x[offset]); });
  return largest;
}

}  // namespace strop
