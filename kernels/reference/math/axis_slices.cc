#include "kernels/reference/math/axis_slices.h"

#include <algorithm>
#include <limits>

#include "kernels/core/parallel.h"
#include "kernels/reference/math/arithmetic.h"
#include "schema/ops/axes.h"
#include "schema/ops/shape_rules.h"

namespace strop {

absl::Status ForEachSlice(DimSpan dims, DimSpan axes,
                          absl::FunctionRef<void(const AxisSlice&)> body) {
  constexpr int64_t kCostPerElement = 8;
  const Dims strides = DenseStrides(dims);
  const Dims slice_dims = Permuted(Dims(dims.begin(), dims.end()), axes);
  const int64_t size = ElementCount(slice_dims);
  Dims others(dims.begin(), dims.end());
  for (const int64_t axis : axes) others[axis] = 1;
  ParallelFor(ElementCount(others), kCostPerElement * size, [&](Share share) {
    AxisSlice slice{.size = size, .dims = slice_dims, .strides = Permuted(strides, axes)};
    Dims index = IndexAt(share.begin, others);
    for (slice.number = share.begin; slice.number < share.end; ++slice.number) {
      slice.start = OffsetOf(index, strides);
      body(slice);
      NextIndex(index, others);
    }
  });
  return absl::OkStatus();
}

absl::Status ForEachSliceOnAxis(const KernelCall& call,
                                absl::FunctionRef<void(const AxisSlice&)> body) {
  const int64_t axis = WrapAxis(AxisOf(call.problem), call.input().rank());
  return ForEachSlice(call.input().dims, {axis}, body);
}

double LargestIn(const ElementReader<double>& x, const AxisSlice& slice) {
  double largest = -std::numeric_limits<double>::infinity();
  slice.ForEach([&](int64_t offset) { largest = wide::Max(largest, x[offset]); });
  return largest;
}

}  // namespace strop
