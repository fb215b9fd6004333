// The elementwise quantized operators in every form, for what the simd back end leaves: 16 bits,
// and scales or zero points that change along the last axis.
#include "kernels/eigen/typed/quantized.h"

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/math/lanes.h"
#include "kernels/eigen/typed/conversion.h"
#include "kernels/eigen/typed/typed.h"

namespace strop {
namespace {

using lanes::Lanes;

// The bounds are whole numbers, so clamping first changes nothing.
Lanes Saturate(Lanes scaled, Lanes zero_point, Lanes min, Lanes max) {
  // Floats near this are whole, so adding it rounds, with ties to even.
  constexpr float kRounder = 0x1.8p23F;
  const Lanes number = Select(Equal(scaled, scaled), scaled, 0);
  return Clamp(number, min - zero_point, max - zero_point) + kRounder - kRounder + zero_point;
}

auto SaturatingTo(const Saturation& range) {
  return [zero_point = Lanes(range.zero_point), min = Lanes(range.min),
          max = Lanes(range.max)](Lanes scaled) { return Saturate(scaled, zero_point, min, max); };
}

void MultiplyQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                            int64_t count) {
  // The float product of two exact factors is the integer product, rounded.
  const auto multiply = [pair, saturate = SaturatingTo(pair.output)](Lanes p, Lanes q) {
    return saturate((p - pair.zero_points[0]) * (q - pair.zero_points[1]) * pair.multipliers[0]);
  };
  lanes::Map(y, count, multiply, a, b);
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
  return TypedKernel(problem, std::vector(problem.inputs.size(), DataType::kF32), DataType::kF32,
                     [loop](const void* const* inputs, void* y, int64_t count) {
                       loop([&](int i) { return static_cast<const float*>(inputs[i]); },
                            static_cast<float*>(y), count);
                     });
}

absl::StatusOr<Kernel> PrepareTypedQuantize(const Problem& problem, WeightCache& /*weights*/) {
  const Saturation range = Saturation::Of(problem.output().type);
  return KernelOnFloats(problem, [range](const auto& input, float* y, int64_t count) {
    const auto quantize = [range](Lanes x, Lanes scale, Lanes zero_point) {
      return Saturate(x / scale, zero_point, range.min, range.max);
    };
    lanes::Map(y, count, quantize, input(0), input(1), input(2));
  });
}

absl::StatusOr<Kernel> PrepareTypedDequantize(const Problem& problem, WeightCache& /*weights*/) {
  const bool centres = problem.has_input(2);
  return KernelOnFloats(problem, [centres](const auto& input, float* y, int64_t count) {
    if (!centres) return lanes::Map(y, count, std::multiplies<Lanes>(), input(0), input(1));
    const auto dequantize = [](Lanes x, Lanes scale, Lanes zero) { return (x - zero) * scale; };
    lanes::Map(y, count, dequantize, input(0), input(1), input(2));
  });
}

template <auto kCombine>
absl::StatusOr<Kernel> PrepareTypedPair(const Problem& problem, WeightCache& /*weights*/) {
  const QuantizedPair pair = QuantizedPair::From(problem.attrs);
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

absl::StatusOr<Kernel> PrepareTypedLookup(const Problem& problem, WeightCache& /*weights*/) {
  const auto& table = problem.attrs.Get<Tensor>("table");
  const bool gives_bytes = SizeOf(table.type()) == 1;
  if (SizeOf(problem.input().type) == 1) {
    return (gives_bytes ? LookupKernel<uint8_t, uint8_t> : LookupKernel<uint8_t, uint16_t>)(table);
  }
  return (gives_bytes ? LookupKernel<uint16_t, uint8_t> : LookupKernel<uint16_t, uint16_t>)(table);
}

}  // namespace

void ApplySaturation(const Saturation& saturation, const float* scaled, float* y, int64_t count) {
  lanes::Map(y, count, SaturatingTo(saturation), scaled);
}

void AddQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                       int64_t count) {
  const auto add = [pair, saturate = SaturatingTo(pair.output)](Lanes p, Lanes q) {
    return saturate((p - pair.zero_points[0]) * pair.multipliers[0] +
                    (q - pair.zero_points[1]) * pair.multipliers[1]);
  };
  lanes::Map(y, count, add, a, b);
}

void AddTypedQuantizedKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view op, TypeSet types, decltype(KernelDef::prepare) prepare) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = types,
                       .estimate = EstimateOnFloats,
                       .prepare = prepare});
  };
  add("QuantizeLinear", kSinglePrecisionOrLess, PrepareTypedQuantize);
  add("DequantizeLinear", kQuantizedTypes, PrepareTypedDequantize);
  add("QuantizedAdd", kQuantizedTypes, PrepareTypedPair<AddQuantizedPairs>);
  add("QuantizedMul", kQuantizedTypes, PrepareTypedPair<MultiplyQuantizedPairs>);
  add("Lookup", kQuantizedTypes, PrepareTypedLookup);
}

}  // namespace strop
