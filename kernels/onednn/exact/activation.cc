#include "kernels/onednn/exact/activation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/float_conversion.h"
#include "kernels/copy/layout_conversion.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/onednn/exact/bfloat16.h"
#include "schema/tensor/elements.h"

namespace strop::onednn {
namespace {

// Few enough floats to stay in the L1 cache between their activation and their rounding.
constexpr int64_t kFloatsPerBlock = 2048;

// A clamp commutes with rounding to bf16, so it can be applied to the rounded result.
bool IsClamp(const Activation& activation) {
  return activation.kind == Activation::Kind::kRelu || activation.kind == Activation::Kind::kClip;
}

void ClampBFloat16(const Activation& clamp, uint16_t* values, int64_t count) {
  if (clamp.kind == Activation::Kind::kRelu) {
    // As signed integers, the numbers below zero are all those up to minus infinity.
    constexpr auto kMinusInfinity = static_cast<int16_t>(kBFloat16Sign | kBFloat16Infinity);
    for (int64_t i = 0; i < count; ++i) {
      values[i] = static_cast<int16_t>(values[i]) > kMinusInfinity ? values[i] : 0;
    }
    return;
  }
  // A bound that is NaN does not bind, and bounds that cross give the upper one.
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  const float upper = std::fmin(clamp.beta, kUnbounded);
  const uint16_t high = FloatToBFloat16(upper);
  const uint16_t low = FloatToBFloat16(std::min(std::fmax(clamp.alpha, -kUnbounded), upper));
  for (int64_t i = 0; i < count; ++i) {
    const uint16_t x = values[i];
    const uint16_t raised = SortKey(x) < SortKey(low) ? low : x;
    const uint16_t clamped = SortKey(x) > SortKey(high) ? high : raised;
    values[i] = IsNan(x) ? x : clamped;
  }
}

struct ActivationPass {
  Activation activation;
  // Null on a CPU without microkernels.
  const simd::MicrokernelTable* ukernels;
  uint64_t sums_offset;

  void ActivateFloats(float* values, int64_t count) const {
    if (activation.kind == Activation::Kind::kNone) return;
    if (ukernels != nullptr) {
      return ukernels->activate(simd::ArgsOf(activation), values, values, count);
    }
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(activation.Apply(values[i]));
  }

  void Run(const KernelCall& call, Region elements) const {
    if (call.output().type == DataType::kF32) {
      return ActivateFloats(call.Out<float>() + elements.begin, elements.end - elements.begin);
    }
    auto* halves = call.Out<uint16_t>();
    if (IsClamp(activation)) {
      return ClampBFloat16(activation, halves + elements.begin, elements.end - elements.begin);
    }
    auto* floats = reinterpret_cast<float*>(call.scratch + sums_offset);
    for (int64_t start = elements.begin; start < elements.end; start += kFloatsPerBlock) {
      const int64_t length = std::min(kFloatsPerBlock, elements.end - start);
      ActivateFloats(floats + start, length);
      ConvertFloats(DataType::kF32, floats + start, DataType::kBF16, halves + start, length);
    }
  }
};

void ZeroSpareOutputs(const KernelCall& call, Region /*whole*/) {
  const Operand& result = call.output();
  ZeroSpareChannels(result.type, result.dims, result.layout, call.Out());
}

}  // namespace

DataType TypeOfSums(const Activation& activation, DataType result) {
  return !activation || IsClamp(activation) ? result : DataType::kF32;
}

void AddActivationPhases(const Activation& activation, const Operand& result, uint64_t sums_offset,
                         Binder& binder) {
  if (activation.kind != Activation::Kind::kNone ||
      TypeOfSums(activation, result.type) != result.type) {
    const ActivationPass pass{
        activation, simd::HasMicrokernels() ? &simd::WidestMicrokernels(binder.target()) : nullptr,
        sums_offset};
    const auto count = static_cast<int64_t>(result.byte_size() / SizeOf(result.type));
    binder.AddPhase<&ActivationPass::Run>(binder.Keep(pass), count, IsClamp(activation) ? 1 : 2);
  }
  // Needed even with no activation: spare channels have zero weights, which an infinite input turns
  // into NaN.
  const int block = result.layout.block();
  if (block != 0 && result.dims[1] % block != 0) binder.AddPhase<ZeroSpareOutputs>(1, 0);
}

}  // namespace strop::onednn
