#include "schema/ops/math/reductions.h"

#include <climits>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/reference/math/arithmetic.h"
#include "kernels/reference/math/axis_slices.h"
#include "kernels/reference/math/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Writes reduce(x, slice) for each slice along the reduced axes.
template <typename Wide, typename Reduce>
absl::Status ReduceSlices(const KernelCall& call, Region region, const Reduce& reduce) {
  const Dims axes = ReducedAxes(call.Ints(1), call.input().rank(), call.params<ReduceParams>());
  return ForEachSlice(call.input().dims, axes, region, [&](const AxisSlice& slice) {
    call.Write<Wide>().Set(slice.number, reduce(call.Read<Wide>(), slice));
  });
}

template <typename Wide, typename Step>
Wide FoldSlice(const ElementReader<Wide>& x, const AxisSlice& slice, Wide total, const Step& step) {
  slice.ForEach([&](int64_t offset) { total = step(total, x[offset]); });
  return total;
}

template <int kInitial, typename Step>
absl::Status RunAccumulation(const KernelCall& call, Region region) {
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return ReduceSlices<Wide>(call, region,
                              [](const ElementReader<Wide>& x, const AxisSlice& slice) {
                                return FoldSlice<Wide>(x, slice, kInitial, Step());
                              });
  });
}

// A kernel for total = step(total, element), in the input's wide type.
template <int kInitial, typename Step>
KernelDef AccumulatingKernel(OpId op, Step /*step*/) {
  return {.op = op, .bind = BindReduction<RunAccumulation<kInitial, Step>>};
}

// The highest or lowest value of a type.
template <typename Wide>
Wide LimitOf(DataType type, bool highest) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return (highest ? 1 : -1) * std::numeric_limits<Wide>::infinity();
  } else {
    const bool is_signed = kSignedTypes.Contains(type);
    const size_t unused_bits = CHAR_BIT * (sizeof(uint64_t) - SizeOf(type)) + (is_signed ? 1 : 0);
    const uint64_t top = std::numeric_limits<uint64_t>::max() >> unused_bits;
    if (highest) return static_cast<Wide>(top);
    return is_signed ? static_cast<Wide>(~top) : 0;
  }
}

template <bool kLargest>
absl::Status RunReduceExtreme(const KernelCall& call, Region region) {
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    const Wide initial = LimitOf<Wide>(call.input().type, !kLargest);
    return ReduceSlices<Wide>(
        call, region, [&](const ElementReader<Wide>& x, const AxisSlice& slice) {
          return FoldSlice(x, slice, initial, kLargest ? wide::Max<Wide> : wide::Min<Wide>);
        });
  });
}

absl::Status RunReduceMean(const KernelCall& call, Region region) {
  if (call.input().count() == 0 && IsInteger(call.input().type)) {
    return Invalid("the mean of no integers is undefined");
  }
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return ReduceSlices<Wide>(
        call, region, [](const ElementReader<Wide>& x, const AxisSlice& slice) {
          return FoldSlice<Wide>(x, slice, 0, wide::Add<Wide>) / static_cast<Wide>(slice.size);
        });
  });
}

absl::Status RunReduceL2(const KernelCall& call, Region region) {
  return ReduceSlices<double>(call, region,
                              [](const ElementReader<double>& x, const AxisSlice& slice) {
                                return std::sqrt(slice.Sum([&](int64_t i) { return x[i] * x[i]; }));
                              });
}

absl::Status RunReduceLogSum(const KernelCall& call, Region region) {
  return ReduceSlices<double>(call, region,
                              [](const ElementReader<double>& x, const AxisSlice& slice) {
                                return std::log(slice.Sum([&](int64_t i) { return x[i]; }));
                              });
}

absl::Status RunReduceLogSumExp(const KernelCall& call, Region region) {
  return ReduceSlices<double>(
      call, region, [](const ElementReader<double>& x, const AxisSlice& slice) {
        const double largest = LargestIn(x, slice);
        if (!std::isfinite(largest)) return largest;
        return largest + std::log(slice.Sum([&](int64_t i) { return std::exp(x[i] - largest); }));
      });
}

template <bool kLargest>
absl::Status RunArgExtreme(const KernelCall& call, Region region) {
  const ExtremeChoice choice = {kLargest, call.params<ArgReduceParams>().select_last_index};
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return ForEachSliceOnAxis(call, region, [&](const AxisSlice& slice) {
      call.Out<int64_t>()[slice.number] = PlaceOfExtreme(call.Read<Wide>(), slice, choice);
    });
  });
}

// The axis is data, so binding cannot count the slices. Each stands for as many tasks as it has
// elements, and is done with the last of them.
absl::Status RunCumSum(const KernelCall& call, Region region) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(call.Read<int64_t>(1)[0], call.input().rank()));
  const int64_t size = call.input().dims[axis];
  const Region slices = {region.begin / size, region.end / size, region.worker};
  const bool exclusive = call.params<CumSumParams>().exclusive;
  const bool reverse = call.params<CumSumParams>().reverse;
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return ForEachSlice(call.input().dims, {axis}, slices, [&](const AxisSlice& slice) {
      Wide sum = 0;
      for (int64_t i = 0; i < slice.size; ++i) {
        const int64_t offset = slice.At(reverse ? slice.size - 1 - i : i);
        const Wide before = std::exchange(sum, wide::Add(sum, call.Read<Wide>()[offset]));
        call.Write<Wide>().Set(offset, exclusive ? before : sum);
      }
    });
  });
}

}  // namespace

void AddReferenceReductionKernels(KernelList& kernels) {
  const KernelList table = {
      AccumulatingKernel<0>(op::kReduceSum, [](auto sum, auto x) { return wide::Add(sum, x); }),
      AccumulatingKernel<0>(op::kReduceL1,
                            [](auto sum, auto x) { return wide::Add(sum, wide::Abs(x)); }),
      AccumulatingKernel<0>(op::kReduceSumSquare,
                            [](auto sum, auto x) { return wide::Add(sum, wide::Multiply(x, x)); }),
      AccumulatingKernel<1>(op::kReduceProd,
                            [](auto product, auto x) { return wide::Multiply(product, x); }),
      {.op = op::kReduceMax, .bind = BindReduction<RunReduceExtreme<true>>},
      {.op = op::kReduceMin, .bind = BindReduction<RunReduceExtreme<false>>},
      {.op = op::kReduceMean, .bind = BindReduction<RunReduceMean>},
      {.op = op::kReduceL2, .bind = BindReduction<RunReduceL2>},
      {.op = op::kReduceLogSum, .bind = BindReduction<RunReduceLogSum>},
      {.op = op::kReduceLogSumExp, .bind = BindReduction<RunReduceLogSumExp>},
      {.op = op::kArgMax, .bind = BindReduction<RunArgExtreme<true>>},
      {.op = op::kArgMin, .bind = BindReduction<RunArgExtreme<false>>},
      {.op = op::kCumSum, .bind = BindElements<RunCumSum, 8>},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
