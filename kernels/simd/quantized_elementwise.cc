// QuantizeLinear, DequantizeLinear, and the elementwise operators on int8 and uint8.
#include <algorithm>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/broadcast_runs.h"
#include "kernels/simd/simd.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {
namespace {

// ParallelFor's cost of one vector of floats.
constexpr int64_t kByteOperatorCost = 8;

absl::StatusOr<double> EstimateQuantize(const Problem& problem) {
  if (problem.input(1).type != DataType::kF32 || SizeOf(problem.output().type) != 1) {
    return Unsupported("it takes only a float32 scale, and gives only bytes");
  }
  const Dims& scale = problem.input(1).dims;
  const Dims& zero_point = problem.input(2).dims;
  // The microkernel takes one scale and one zero point per call. So if they vary, they must be
  // constant along the last axis, and each row is a call.
  const bool by_long_rows = (scale.empty() || scale.back() == 1) &&
                            (zero_point.empty() || zero_point.back() == 1) &&
                            problem.output().rank() > 0 && problem.output().dims.back() > 1;
  if (ElementCount(scale) * ElementCount(zero_point) != 1 && !by_long_rows) {
    return Unsupported("the scale changes along the last axis");
  }
  return UsualSeconds(problem, Backend::kSimd);
}

absl::Status RunVectorQuantize(const KernelCall& call) {
  const DataType type = call.output().type;
  const auto quantize = [&](int64_t scale, int64_t zero_point, int64_t start, int64_t count) {
    WidestMicrokernels().quantize(
        call.In<float>() + start, call.In<float>(1)[scale],
        RoundingOf(Saturation::Of(type, ZeroPointAt(type, call.In(2), zero_point))),
        call.Out<uint8_t>() + start, count);
  };
  if (call.input(1).count() * call.input(2).count() == 1) {
    ParallelFor(call.output().count(), 1,
                [&](Share share) { quantize(0, 0, share.begin, share.end - share.begin); });
    return absl::OkStatus();
  }
  const Dims& dims = call.output().dims;
  const Dims scale_strides = BroadcastStrides(call.input(1).dims, dims);
  const Dims zero_strides = BroadcastStrides(call.input(2).dims, dims);
  ParallelFor(call.output().count() / dims.back(), dims.back(), [&](Share share) {
    for (int64_t row = share.begin; row < share.end; ++row) {
      const Dims index = IndexAt(row * dims.back(), dims);
      quantize(OffsetOf(index, scale_strides), OffsetOf(index, zero_strides), row * dims.back(),
               dims.back());
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateDequantize(const Problem& problem) {
  if (problem.output().type != DataType::kF32) return Unsupported("it gives only float32");
  if (problem.has_input(2) &&
      (problem.input(2).count() != 1 || problem.input().type == DataType::kI32)) {
    return Unsupported("it takes one zero point, and none for int32");
  }
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareDequantize(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run = [runs = BroadcastRuns(problem, 2)](const KernelCall& call) {
    const DataType type = call.input().type;
    const ByteFormat format = FormatOf(type, ZeroPointAt(type, call.In(2)));
    runs.ForEach(call, kByteOperatorCost,
                 [&](const BroadcastRuns::Input* inputs, int64_t index, int64_t count) {
                   const FloatRun scale{inputs[1].As<float>(), inputs[1].step};
                   float* y = call.Out<float>() + index;
                   if (type == DataType::kI32) {
                     WidestMicrokernels().dequantize_int32(inputs[0].As<int32_t>(), scale, y,
                                                           count);
                   } else {
                     WidestMicrokernels().dequantize_bytes({inputs[0].As<uint8_t>(), 1, format},
                                                           scale, y, count);
                   }
                 });
    return absl::OkStatus();
  }};
}

absl::StatusOr<double> EstimateOnBytes(const Problem& problem) {
  const auto is_wide = [](const Operand& operand) { return SizeOf(operand.type) != 1; };
  if (is_wide(problem.output()) || std::ranges::any_of(problem.inputs, is_wide)) {
    return Unsupported("it has no 16-bit form");
  }
  return UsualSeconds(problem, Backend::kSimd);
}

template <auto kMicrokernel>
absl::StatusOr<Kernel> PrepareBytePair(const Problem& problem, WeightCache& /*weights*/) {
  const QuantizedPair pair = problem.params.Get<QuantizedPair>();
  return Kernel{
      .run = [pair, runs = BroadcastRuns(problem, 2), rounding = RoundingOf(pair.output),
              a = FormatOf(problem.input(0).type, pair.zero_points[0]),
              b = FormatOf(problem.input(1).type, pair.zero_points[1])](const KernelCall& call) {
        runs.ForEach(call, kByteOperatorCost,
                     [&](const BroadcastRuns::Input* inputs, int64_t index, int64_t count) {
                       (WidestMicrokernels().*kMicrokernel)(
                           {inputs[0].As<uint8_t>(), inputs[0].step, a},
                           {inputs[1].As<uint8_t>(), inputs[1].step, b}, pair.multipliers.data(),
                           rounding, call.Out<uint8_t>() + index, count);
                     });
        return absl::OkStatus();
      }};
}

absl::StatusOr<Kernel> PrepareLookup(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run = [table = problem.params.Get<LookupParams>().table](const KernelCall& call) {
    ParallelFor(call.output().count(), 1, [&](Share share) {
      WidestMicrokernels().look_up_bytes(table.data<uint8_t>(), call.In<uint8_t>() + share.begin,
                                         call.Out<uint8_t>() + share.begin,
                                         share.end - share.begin);
    });
    return absl::OkStatus();
  }};
}

}  // namespace

void AddQuantizedElementwiseKernels(KernelList& kernels) {
  const auto add = [&](OpId op, auto prepare) {
    kernels.push_back(
        {.op = op, .types = kByteTypes, .estimate = EstimateOnBytes, .prepare = prepare});
  };
  add(op::kQuantizedAdd, PrepareBytePair<&MicrokernelTable::add_bytes>);
  add(op::kQuantizedMul, PrepareBytePair<&MicrokernelTable::multiply_bytes>);
  add(op::kLookup, PrepareLookup);
  kernels.push_back({.op = op::kQuantizeLinear,
                     .types = {DataType::kF32},
                     .estimate = EstimateQuantize,
                     .run = RunVectorQuantize});
  kernels.push_back({.op = op::kDequantizeLinear,
                     .types = kByteTypes | TypeSet{DataType::kI32},
                     .estimate = EstimateDequantize,
                     .prepare = PrepareDequantize});
}

}  // namespace strop::simd
