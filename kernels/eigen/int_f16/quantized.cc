// The elementwise quantized operators in every form, for what the simd back end leaves: 16 bits,
// and scales or zero points that change along the last axis.
#include "schema/ops/quantized/quantized.h"

#include "kernels/common/float4.h"
#include "kernels/common/requantize.h"
#include "kernels/common/type_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/int_f16/converting_kernel.h"

namespace strop {
namespace {

void MultiplyQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                            int64_t count) {
  // The float product of two exact factors is the integer product, rounded.
  const auto multiply = [pair, saturate = SaturatingTo(pair.output)](Float4 p, Float4 q) {
    return saturate((p - pair.zero_points[0]) * (q - pair.zero_points[1]) * pair.multipliers[0]);
  };
  MapFloat4(y, count, multiply, a, b);
}

absl::StatusOr<double> EstimateOnFloats(const Problem& problem) {
  for (const std::vector<Operand>* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.present && !(kSinglePrecisionOrLess | kQuantizedTypes).Contains(operand.type)) {
        return Unsupported("an operand is ", NameOf(operand.type));
      }
    }
  }
  return UsualSeconds(problem, Backend::kEigen);
}

// `loop` gets every operand as floats.
template <typename Loop>
Kernel KernelOnFloats(const Problem& problem, Loop loop) {
  return ConvertingKernel(problem, std::vector(problem.inputs.size(), DataType::kF32),
                          DataType::kF32,
                          [loop](const void* const* inputs, void* y, int64_t count) {
                            loop([&](int i) { return static_cast<const float*>(inputs[i]); },
                                 static_cast<float*>(y), count);
                          });
}

absl::StatusOr<Kernel> PrepareConvertingQuantize(const Problem& problem, WeightCache& /*weights*/) {
  const Saturation range = Saturation::Of(problem.output().type);
  return KernelOnFloats(problem, [range](const auto& input, float* y, int64_t count) {
    const auto quantize = [range](Float4 x, Float4 scale, Float4 zero_point) {
      return Saturate(x / scale, zero_point, range.min, range.max);
    };
    MapFloat4(y, count, quantize, input(0), input(1), input(2));
  });
}

absl::StatusOr<Kernel> PrepareConvertingDequantize(const Problem& problem,
                                                   WeightCache& /*weights*/) {
  const bool centres = problem.has_input(2);
  return KernelOnFloats(problem, [centres](const auto& input, float* y, int64_t count) {
    if (!centres) return MapFloat4(y, count, std::multiplies<Float4>(), input(0), input(1));
    const auto dequantize = [](Float4 x, Float4 scale, Float4 zero) { return (x - zero) * scale; };
    MapFloat4(y, count, dequantize, input(0), input(1), input(2));
  });
}

template <auto kCombine>
absl::StatusOr<Kernel> PrepareConvertingPair(const Problem& problem, WeightCache& /*weights*/) {
  const QuantizedPair pair = problem.params.Get<QuantizedPair>();
  return KernelOnFloats(problem, [pair](const auto& input, float* y, int64_t count) {
    kCombine(pair, input(0), input(1), y, count);
  });
}

template <typename In, typename Out>
Kernel LookupKernel(const Tensor& table) {
  return {.run = [table](const KernelCall& call) {
    ParallelFor(call.output().count(), 2, [&](Share share) {
      const Out* entries = table.data<Out>();
      const In* x = call.In<In>();
      Out* y = call.Out<Out>();
      for (int64_t i = share.begin; i < share.end; ++i) y[i] = entries[x[i]];
    });
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareConvertingLookup(const Problem& problem, WeightCache& /*weights*/) {
  const auto& table = problem.params.Get<LookupParams>().table;
  const bool gives_bytes = SizeOf(table.type()) == 1;
  if (SizeOf(problem.input().type) == 1) {
    return (gives_bytes ? LookupKernel<uint8_t, uint8_t> : LookupKernel<uint8_t, uint16_t>)(table);
  }
  return (gives_bytes ? LookupKernel<uint16_t, uint8_t> : LookupKernel<uint16_t, uint16_t>)(table);
}

}  // namespace

void AddEigenQuantizedKernels(KernelList& kernels) {
  const auto add = [&](OpId op, TypeSet types, decltype(KernelDef::prepare) prepare) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = types,
                       .estimate = EstimateOnFloats,
                       .prepare = prepare});
  };
  add(op::kQuantizeLinear, kSinglePrecisionOrLess, PrepareConvertingQuantize);
  add(op::kDequantizeLinear, kQuantizedTypes, PrepareConvertingDequantize);
  add(op::kQuantizedAdd, kQuantizedTypes, PrepareConvertingPair<AddQuantizedPairs>);
  add(op::kQuantizedMul, kQuantizedTypes, PrepareConvertingPair<MultiplyQuantizedPairs>);
  add(op::kLookup, kQuantizedTypes, PrepareConvertingLookup);
}

}  // namespace strop
