// NonZero and Unique, in the padded forms of schema/ops/selection.h.
#include "schema/ops/selection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/movement/common.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

absl::Status RunPaddedNonZero(const KernelCall& call) {
  const Operand& input = call.input();
  const int64_t total = input.count();
  const ElementReader<double> x = call.Read<double>();
  auto* places = call.Out<int64_t>();
  std::fill_n(places, call.output().count(), 0);
  int64_t count = 0;
  Dims index(input.rank(), 0);
  for (int64_t i = 0; i < total; ++i, NextIndex(index, input.dims)) {
    if (x[i] == 0) continue;
    for (int64_t axis = 0; axis < input.rank(); ++axis) places[axis * total + count] = index[axis];
    ++count;
  }
  *call.Out<int64_t>(1) = count;
  return absl::OkStatus();
}

// Negative, zero or positive, as slice `a` sorts before, with or after slice `b`.
template <typename Wide>
int CompareSlices(const KernelCall& call, const AroundAxis& around, int64_t a, int64_t b) {
  const ElementReader<Wide> x = call.Read<Wide>();
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (int64_t inner = 0; inner < around.inner; ++inner) {
      const Wide left = x[(outer * around.size + a) * around.inner + inner];
      const Wide right = x[(outer * around.size + b) * around.inner + inner];
      if (std::isnan(left) != std::isnan(right)) return std::isnan(left) ? 1 : -1;
      if (left < right) return -1;
      if (left > right) return 1;
    }
  }
  return 0;
}

absl::Status RunPaddedUnique(const KernelCall& call) {
  const AroundAxis around(call.input().dims, call.params<UniqueParams>().axis);
  const auto compare_slices =
      WithWideType(call.input().type, []<typename Wide>(Wide) { return &CompareSlices<Wide>; });
  auto* firsts = call.Out<int64_t>(0);
  auto* inverse = call.Out<int64_t>(1);
  auto* counts = call.Out<int64_t>(2);

  // `counts` is written last, so until then it serves as scratch memory for the sorted order.
  int64_t* order = counts;
  std::iota(order, order + around.size, 0);
  std::sort(order, order + around.size, [&](int64_t a, int64_t b) {
    const int sign = compare_slices(call, around, a, b);
    return sign != 0 ? sign < 0 : a < b;
  });
  int64_t count = 0;
  for (int64_t i = 0; i < around.size; ++i) {
    if (i == 0 || compare_slices(call, around, order[i - 1], order[i]) != 0) {
      firsts[count++] = order[i];
    }
    inverse[order[i]] = firsts[count - 1];
  }
  std::fill(firsts + count, firsts + around.size, 0);
  if (!call.params<UniqueParams>().sorted) std::sort(firsts, firsts + count);

  // `inverse` names each slice's first occurrence so far, and must name its place in the result.
  int64_t* place_of_first = counts;
  for (int64_t place = 0; place < count; ++place) place_of_first[firsts[place]] = place;
  for (int64_t i = 0; i < around.size; ++i) inverse[i] = place_of_first[inverse[i]];

  std::fill_n(counts, around.size, 0);
  for (int64_t i = 0; i < around.size; ++i) ++counts[inverse[i]];
  *call.Out<int64_t>(3) = count;
  return absl::OkStatus();
}

}  // namespace

void AddReferenceSelectionKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kPaddedNonZero, .run = RunPaddedNonZero});
  kernels.push_back({.op = op::kPaddedUnique, .run = RunPaddedUnique});
}

}  // namespace strop
