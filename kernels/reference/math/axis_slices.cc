#include "kernels/reference/math/axis_slices.h"

#include <algorithm>
#include <limits>

#include "kernels/core/parallel.h"
#include "kernels/reference/math/arithmetic.h"
#include "schema/ops/shape_rules.h"

namespace strop {

absl::Status ForEachFiber(DimSpan dims, DimSpan axes, absl::FunctionRef<void(const Fiber&)> body) {
  constexpr int64_t kCostPerElement = 8;
  const Dims strides = DenseStrides(dims);
  const Dims fiber_dims = Permuted(Dims(dims.begin(), dims.end()), axes);
  const int64_t size = ElementCount(fiber_dims);
  Dims others(dims.begin(), dims.end());
  for (const int64_t axis : axes) others[axis] = 1;
  ParallelFor(ElementCount(others), kCostPerElement * size, [&](Share share) {
    Fiber fiber{.size = size, .dims = fiber_dims, .strides = Permuted(strides, axes)};
    Dims index = IndexAt(share.begin, others);
    for (fiber.number = share.begin; fiber.number < share.end; ++fiber.number) {
      fiber.start = OffsetOf(index, strides);
      body(fiber);
      NextIndex(index, others);
    }
  });
  return absl::OkStatus();
}

absl::Status ForEachFiberOnAxis(const KernelCall& call,
                                absl::FunctionRef<void(const Fiber&)> body) {
  const int64_t axis = WrapAxis(call.attrs().Int("axis"), call.input().rank());
  return ForEachFiber(call.input().dims, {axis}, body);
}

double LargestIn(const ElementReader<double>& x, const Fiber& fiber) {
  double largest = -std::numeric_limits<double>::infinity();
  fiber.ForEach([&](int64_t offset) { largest = wide::Max(largest, x[offset]); });
  return largest;
}

}  // namespace strop
