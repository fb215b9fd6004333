#include "kernels/onednn/exact/activation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/float_conversion.h"
#include "kernels/copy/layout_conversion.h"
#include "kernels/core/parallel.h"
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

void ActivateFloats(const Activation& activation, float* values, int64_t count) {
  if (simd::HasMicrokernels()) {
    return simd::WidestMicrokernels().activate(simd::ArgsOf(activation), values, values, count);
  }
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(activation.Apply(values[i]));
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

}  // namespace

DataType TypeOfSums(const Activation& activation, DataType result) {
  return !activation || IsClamp(activation) ? result : DataType::kF32;
}

void ActivateSums(const Activation& activation, const Operand& result, void* sums, void* output) {
  const auto count = static_cast<int64_t>(result.byte_size() / SizeOf(result.type));
  const auto activate = [&](Share share) {
    auto* floats = static_cast<float*>(sums);
    auto* halves = static_cast<uint16_t*>(output);
    if (result.type == DataType::kF32) {
      return ActivateFloats(activation, floats + share.begin, share.end - share.begin);
    }
    if (IsClamp(activation)) {
      return ClampBFloat16(activation, halves + share.begin, share.end - share.begin);
    }
    for (int64_t start = share.begin; start < share.end; start += kFloatsPerBlock) {
      const int64_t length = std::min(kFloatsPerBlock, share.end - start);
      ActivateFloats(activation, floats + start, length);
      ConvertFloats(DataType::kF32, floats + start, DataType::kBF16, halves + start, length);
    }
  };
  if (activation) ParallelFor(count, IsClamp(activation) ? 1 : 2, activate);
  // Needed even with no activation: spare channels have zero weights, which an infinite input turns
  // into NaN.
  ZeroSpareChannels(result.type, result.dims, result.layout, output);
}

}  // namespace strop::onednn
