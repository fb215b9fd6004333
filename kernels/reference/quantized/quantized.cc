// QuantizeLinear, DequantizeLinear, and the quantized operators other than convolutions and GEMMs.
#include "kernels/reference/quantized/quantized.h"

#include "kernels/core/window_taps.h"
#include "kernels/reference/math/axis_slices.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/pooling.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

using InputOffsets = std::array<int64_t, 3>;

// The tasks are the runs along the output's last axis.
template <RegionWork kWork>
absl::Status BindOutputRows(const Problem& problem, Binder& binder) {
  const Dims& dims = problem.output().dims;
  const int64_t row = dims.empty() ? 1 : dims.back();
  return BindWork(binder, kWork, ElementCount(dims) / row, row);
}

// Calls visit(output index, index in each input) for every element of the region's rows.
template <typename Visit>
absl::Status ForEachBroadcastElement(const KernelCall& call, Region region, const Visit& visit) {
  const Dims& dims = call.output().dims;
  std::array<Dims, 3> strides;
  for (size_t input = 0; input < strides.size(); ++input) {
    strides[input] =
        BroadcastStrides(call.has_input(input) ? call.input(input).dims : Dims(), dims);
  }
  const int64_t row = dims.empty() ? 1 : dims.back();
  const auto step = [&](int input) { return dims.empty() ? 0 : strides[input].back(); };
  const InputOffsets steps = {step(0), step(1), step(2)};
  for (int64_t start = region.begin * row; start < region.end * row; start += row) {
    const Dims index = IndexAt(start, dims);
    InputOffsets at = {OffsetOf(index, strides[0]), OffsetOf(index, strides[1]),
                       OffsetOf(index, strides[2])};
    for (int64_t i = start; i < start + row; ++i) {
      visit(i, at);
      for (size_t input = 0; input < at.size(); ++input) at[input] += steps[input];
    }
  }
  return absl::OkStatus();
}

absl::Status RunQuantize(const KernelCall& call, Region region) {
  const Saturation range = Saturation::Of(call.output().type);
  return ForEachBroadcastElement(call, region, [&](int64_t i, const InputOffsets& at) {
    Saturation saturation = range;
    saturation.zero_point = static_cast<int32_t>(call.Read<int64_t>(2)[at[2]]);
    call.Write<int64_t>().Set(i, saturation.Apply(static_cast<float>(call.Read<double>(0)[at[0]]) /
                                                  static_cast<float>(call.Read<double>(1)[at[1]])));
  });
}

absl::Status RunDequantize(const KernelCall& call, Region region) {
  return ForEachBroadcastElement(call, region, [&](int64_t i, const InputOffsets& at) {
    const double centred =
        call.Read<double>(0)[at[0]] - (call.has_input(2) ? call.Read<double>(2)[at[2]] : 0);
    call.Write<double>().Set(
        i, static_cast<float>(centred) * static_cast<float>(call.Read<double>(1)[at[1]]));
  });
}

template <int32_t (QuantizedPair::*kCombine)(int32_t, int32_t) const>
absl::Status RunQuantizedPair(const KernelCall& call, Region region) {
  const QuantizedPair pair = call.params<QuantizedPair>();
  return ForEachBroadcastElement(call, region, [&](int64_t i, const InputOffsets& at) {
    call.Write<int64_t>().Set(i,
                              (pair.*kCombine)(static_cast<int32_t>(call.Read<int64_t>(0)[at[0]]),
                                               static_cast<int32_t>(call.Read<int64_t>(1)[at[1]])));
  });
}

absl::Status RunLookup(const KernelCall& call, Region region) {
  const Tensor& table = call.params<LookupParams>().table;
  const int64_t mask = table.count() - 1;
  return ForEachBroadcastElement(call, region, [&](int64_t i, const InputOffsets&) {
    call.Write<int64_t>().Set(i, table.Read<int64_t>()[call.Read<int64_t>()[i] & mask]);
  });
}

absl::Status RunQuantizedAveragePool(const KernelCall& call) {
  const Window window = Window::Of(call.problem);
  const QuantizedAverage average = call.params<QuantizedAverage>();
  const bool count_padding = call.params<AveragePoolParams>().count_include_pad;
  const int64_t pixels_in = window.Volume(&WindowAxis::input);
  const int64_t pixels_out = window.Volume(&WindowAxis::output);
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    int64_t total = 0;
    ForEachTap(window, i % pixels_out, [&](int64_t, int64_t pixel) {
      total += call.Read<int64_t>()[i / pixels_out * pixels_in + pixel] - average.input_zero_point;
    });
    call.Write<int64_t>().Set(
        i, average.Apply(total, AverageDivisor(window, i % pixels_out, count_padding)));
  }
  return absl::OkStatus();
}

template <bool kMean>
absl::Status RunQuantizedReduce(const KernelCall& call, Region region) {
  const QuantizedAverage average = call.params<QuantizedAverage>();
  const Dims axes = ReducedAxes(call.Ints(1), call.input().rank(), call.params<ReduceParams>());
  return ForEachSlice(call.input().dims, axes, region, [&](const AxisSlice& slice) {
    int64_t total = 0;
    slice.ForEach([&](int64_t i) { total += call.Read<int64_t>()[i] - average.input_zero_point; });
    call.Write<int64_t>().Set(slice.number, average.Apply(total, kMean ? slice.size : 1));
  });
}

absl::Status RunQuantizedSoftmax(const KernelCall& call, Region region) {
  const auto* table = call.params<QuantizedSoftmaxParams>().table.data<int32_t>();
  const float multiplier = call.params<QuantizedSoftmaxParams>().multiplier;
  const Saturation output = call.params<QuantizedSoftmaxParams>().output;
  const ElementReader<int64_t> x = call.Read<int64_t>();
  return ForEachSliceOnAxis(call, region, [&](const AxisSlice& slice) {
    const int64_t largest = x[slice.At(PlaceOfExtreme(x, slice, {}))];
    int64_t total = 0;
    slice.ForEach([&](int64_t i) { total += table[largest - x[i]]; });
    slice.ForEach([&](int64_t i) {
      call.Write<int64_t>().Set(i, SoftmaxOutput(table[largest - x[i]], total, multiplier, output));
    });
  });
}

}  // namespace

void AddReferenceQuantizedKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kQuantizeLinear, .bind = BindOutputRows<RunQuantize>});
  kernels.push_back({.op = op::kDequantizeLinear, .bind = BindOutputRows<RunDequantize>});
  kernels.push_back(
      {.op = op::kQuantizedAdd, .bind = BindOutputRows<RunQuantizedPair<&QuantizedPair::Add>>});
  kernels.push_back({.op = op::kQuantizedMul,
                     .bind = BindOutputRows<RunQuantizedPair<&QuantizedPair::Multiply>>});
  kernels.push_back({.op = op::kLookup, .bind = BindOutputRows<RunLookup>});
  kernels.push_back({.op = op::kQuantizedAveragePool, .run = RunQuantizedAveragePool});
  kernels.push_back(
      {.op = op::kQuantizedReduceMean, .bind = BindReduction<RunQuantizedReduce<true>>});
  kernels.push_back(
      {.op = op::kQuantizedReduceSum, .bind = BindReduction<RunQuantizedReduce<false>>});
  kernels.push_back({.op = op::kQuantizedSoftmax, .bind = BindSlicesOnAxis<RunQuantizedSoftmax>});
}

}  // namespace strop
