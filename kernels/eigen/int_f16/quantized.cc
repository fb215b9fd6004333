// The elementwise quantized operators in every form, for what the simd back end leaves: 16 bits,
// and scales or zero points that change along the last axis.
#include "schema/ops/quantized/quantized.h"

#include "kernels/common/float4.h"
#include "kernels/common/requantize.h"
#include "kernels/common/type_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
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

absl::StatusOr<double> EstimateOnFloats(const Problem& problem, const Target& target) {
  for (const std::vector<Operand>* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.present && !(kSinglePrecisionOrLess | kQuantizedTypes).Contains(operand.type)) {
        return Unsupported("an operand is ", NameOf(operand.type));
      }
    }
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

// `loop` gets every operand as floats.
absl::Status BindOnFloats(const Problem& problem, ConvertingLoop loop, Binder& binder) {
  constexpr DataType kFloat = DataType::kF32;
  return BindConverting(problem, {kFloat, kFloat, kFloat}, kFloat, loop, binder);
}

const float* AsFloats(const void* input) { return static_cast<const float*>(input); }

struct QuantizingLoop {
  Saturation range;

  void Run(const void* const* inputs, void* y, int64_t count) const {
    const auto quantize = [range = range](Float4 x, Float4 scale, Float4 zero_point) {
      return Saturate(x / scale, zero_point, range.min, range.max);
    };
    MapFloat4(static_cast<float*>(y), count, quantize, AsFloats(inputs[0]), AsFloats(inputs[1]),
              AsFloats(inputs[2]));
  }
};

absl::Status BindConvertingQuantize(const Problem& problem, Binder& binder) {
  const auto* loop = binder.Keep(QuantizingLoop{Saturation::Of(problem.output().type)});
  return BindOnFloats(problem, ConvertingLoop::Of(loop), binder);
}

struct DequantizingLoop {
  bool centres;

  void Run(const void* const* inputs, void* result, int64_t count) const {
    const float* values = AsFloats(inputs[0]);
    const float* scales = AsFloats(inputs[1]);
    auto* y = static_cast<float*>(result);
    if (!centres)
      return MapFloat4(
          y, count, [](Float4 x, Float4 scale) { return x * scale; }, values, scales);
    const auto dequantize = [](Float4 x, Float4 scale, Float4 zero) { return (x - zero) * scale; };
    MapFloat4(y, count, dequantize, values, scales, AsFloats(inputs[2]));
  }
};

absl::Status BindConvertingDequantize(const Problem& problem, Binder& binder) {
  const auto* loop = binder.Keep(DequantizingLoop{problem.has_input(2)});
  return BindOnFloats(problem, ConvertingLoop::Of(loop), binder);
}

struct QuantizedPairLoop {
  QuantizedPair pair;
  decltype(&MultiplyQuantizedPairs) combine;

  void Run(const void* const* inputs, void* y, int64_t count) const {
    combine(pair, AsFloats(inputs[0]), AsFloats(inputs[1]), static_cast<float*>(y), count);
  }
};

absl::Status BindConvertingPair(const Problem& problem, Binder& binder) {
  const QuantizedPairLoop loop{problem.params.Get<QuantizedPair>(), problem.Is(op::kQuantizedAdd)
                                                                        ? AddQuantizedPairs
                                                                        : MultiplyQuantizedPairs};
  return BindOnFloats(problem, ConvertingLoop::Of(binder.Keep(loop)), binder);
}

template <typename In, typename Out>
absl::Status LookUpEach(const void* table, const KernelCall& call, Region elements) {
  const auto* entries = static_cast<const Out*>(table);
  const In* x = call.In<In>();
  Out* y = call.Out<Out>();
  for (int64_t i = elements.begin; i < elements.end; ++i) y[i] = entries[x[i]];
  return absl::OkStatus();
}

absl::Status BindConvertingLookup(const Problem& problem, Binder& binder) {
  const Tensor& table = problem.params.Get<LookupParams>().table;
  const bool gives_bytes = SizeOf(table.type()) == 1;
  const auto run =
      SizeOf(problem.input().type) == 1
          ? (gives_bytes ? LookUpEach<uint8_t, uint8_t> : LookUpEach<uint8_t, uint16_t>)
          : (gives_bytes ? LookUpEach<uint16_t, uint8_t> : LookUpEach<uint16_t, uint16_t>);
  binder.AddPhase({run, table.data(), problem.output().count(), 2});
  return absl::OkStatus();
}

}  // namespace

void AddEigenQuantizedKernels(KernelList& kernels) {
  const auto add = [&](OpId op, TypeSet types, decltype(KernelDef::bind) bind) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = types,
                       .estimate = EstimateOnFloats,
                       .bind = bind});
  };
  add(op::kQuantizeLinear, kSinglePrecisionOrLess, BindConvertingQuantize);
  add(op::kDequantizeLinear, kQuantizedTypes, BindConvertingDequantize);
  add(op::kQuantizedAdd, kQuantizedTypes, BindConvertingPair);
  add(op::kQuantizedMul, kQuantizedTypes, BindConvertingPair);
  add(op::kLookup, kQuantizedTypes, BindConvertingLookup);
}

}  // namespace strop
