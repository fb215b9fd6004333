#include "kernels/microkernels/microparams.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "schema/support/family.h"

namespace strop::simd {
namespace {

// The most by which an element of a quantized input can differ from its zero point.
double ReachOf(const Problem& problem, size_t input, size_t zero_point_input) {
  const Saturation range = Saturation::Of(problem.input(input).type);
  if (!problem.has_input(zero_point_input)) return std::max(-range.min, range.max);
  const Constant& zero_points = problem.input(zero_point_input).constant;
  if (!zero_points || zero_points.count() != 1) return range.max - range.min;
  const int32_t zero = ZeroPointAt(range.type, zero_points.Load().data());
  return std::max(zero - range.min, range.max - zero);
}

// Whether each scaled accumulator, plus a zero point, fits 16 bits whatever the input.
bool FitsSixteenBits(const Problem& problem, const Requantization& steps, int64_t channels) {
  constexpr double kLimit = 32000;
  const bool has_bias = problem.has_input(kBiasInput);
  const Constant& weights = problem.input(kWeightsInput).constant;
  if (!weights || channels == 0 || (has_bias && !problem.input(kBiasInput).constant)) return false;
  const Tensor bias = has_bias ? problem.input(kBiasInput).constant.Load() : Tensor();
  const double products = static_cast<double>(weights.count()) / static_cast<double>(channels) *
                          ReachOf(problem, 0, kInputZeroPointInput) *
                          ReachOf(problem, kWeightsInput, kWeightZeroPointInput);
  const int32_t* biases = has_bias ? bias.data<int32_t>() : nullptr;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double largest = products + (has_bias ? std::abs(1.0 * biases[channel]) : 0);
    if (!(largest * std::abs(steps.Scale(1, channel)) < kLimit)) return false;
  }
  return true;
}

Narrowing NarrowingOf(const Saturation& output, bool fits_sixteen_bits) {
  const bool is_whole_range = output.max - output.min == 255;
  return {kRoundingShift + static_cast<float>(output.zero_point & ~1),
          (fits_sixteen_bits && is_whole_range ? 0 : Narrowing::kClamp) |
              ((output.zero_point & 1) != 0 ? Narrowing::kAddOne : 0) |
              (output.type == DataType::kU8 ? Narrowing::kUnsigned : 0)};
}

Packing PackingOf(const Saturation& output, bool may_overflow) {
  return {0x00010001U * static_cast<uint16_t>(output.zero_point - output.min),
          0x01010101U * static_cast<uint8_t>(output.max - output.min),
          0x01010101U * static_cast<uint8_t>(output.min), may_overflow, RoundingOf(output).high};
}

}  // namespace

static_assert(static_cast<int>(ActivationKind::kGeluTanh) ==
              static_cast<int>(Activation::Kind::kGeluTanh));

ActivationArgs ArgsOf(const Activation& activation) {
  return {static_cast<ActivationKind>(activation.kind), activation.alpha, activation.beta};
}

FloatEpilogue FloatEpilogueOf(const Activation& activation) {
  constexpr float kNoBound = std::numeric_limits<float>::infinity();
  if (activation.kind == Activation::Kind::kRelu) return {0, kNoBound, {}};
  if (activation.kind == Activation::Kind::kClip) return {activation.alpha, activation.beta, {}};
  return {-kNoBound, kNoBound, ArgsOf(activation)};
}

double CostOf(const Activation& activation) {
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind;
  if (kind == kNone || kind == kRelu || kind == kClip) return 2;
  return kind == kLeakyRelu || kind == kHardSigmoid || kind == kHardSwish ? 4 : 18;
}

Rounding RoundingOf(const Saturation& saturation) {
  return {static_cast<float>(saturation.min - saturation.zero_point),
          static_cast<float>(saturation.max - saturation.zero_point), saturation.zero_point};
}

ByteFormat FormatOf(DataType type, int32_t zero_point) {
  const int32_t flip = type == DataType::kI8 ? 128 : 0;
  return {flip, zero_point + flip};
}

int32_t ZeroPointAt(DataType type, const void* data, int64_t index) {
  if (data == nullptr) return 0;
  return type == DataType::kI8 ? static_cast<const int8_t*>(data)[index]
                               : static_cast<const uint8_t*>(data)[index];
}

absl::Status CheckInt8Gemm(const Problem& problem) {
  if (SizeOf(problem.output().type) == 2 ||
      (problem.has_input(kResidualInput) && SizeOf(problem.input(kResidualInput).type) != 1)) {
    return Unsupported("it has no 16-bit form");
  }
  if (problem.has_input(kResidualInput) &&
      SizeOf(problem.params.Get<Requantization>().output.type) != 1) {
    return Unsupported("it has no 16-bit form");
  }
  return absl::OkStatus();
}

SlopeList::SlopeList(int64_t groups, int64_t group_size, int64_t group_step) {
  // Few slopes are repeated, so that a row of many pixels goes in long runs of whole vectors.
  constexpr int64_t kMostLanes = 16;
  constexpr int64_t kLongRun = 128;
  const int64_t least = std::lcm(group_size, kMostLanes);
  period = group_size >= kLongRun ? group_size : least * CeilDivide(kLongRun, least);
  length = (groups - 1) * group_step + std::max(period, group_step) + kMostLanes;
}

PreparedEpilogue::PreparedEpilogue(const Problem& problem, int64_t groups, int64_t group_size,
                                   int64_t group_step) {
  if (IsFloat(problem.input().type)) {
    floats_ = FloatEpilogueOf(problem.params.Get<Activation>());
    const absl::Span<const float> slopes = SlopesOf(problem.params);
    if (slopes.empty()) return;
    const auto [period, count] = SlopeList(groups, group_size, group_step);
    floats_.activation = {.kind = ActivationKind::kPRelu, .period = static_cast<int32_t>(period)};
    slopes_.resize(count);
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t length = group + 1 < groups ? group_size : period;
      for (int64_t i = 0; i < length; i += group_size) {
        std::copy_n(&slopes[group * group_size], group_size, &slopes_[group * group_step + i]);
      }
    }
    return;
  }
  if constexpr (!IsLinked("simd/quantized_products") && !IsLinked("simd/quantized_depthwise"))
    return;
  using Kind = IntegerEpilogue::Kind;
  const auto& steps = problem.params.Get<Requantization>();
  if (steps.multipliers.empty()) return;
  integers_ = {.kind = Kind::kScaled, .output = RoundingOf(steps.output)};
  if (problem.has_input(kResidualInput)) {
    integers_.kind = steps.rounds_before_sum ? Kind::kRoundedSum : Kind::kScaledSum;
    integers_.output.zero_point -= steps.sum.zero_points[0];
    std::ranges::copy(steps.sum.multipliers, integers_.sum_multipliers);
    integers_.residual = FormatOf(problem.input(kResidualInput).type, steps.sum.zero_points[1]);
    integers_.sum_output = RoundingOf(steps.sum.output);
  } else {
    integers_.narrowing =
        NarrowingOf(steps.output, FitsSixteenBits(problem, steps, groups * group_size));
  }
  multipliers_.resize(groups * group_step);
  for (int64_t channel = 0; channel < groups * group_size; ++channel) {
    multipliers_[channel / group_size * group_step + channel % group_size] =
        steps.Scale(1, channel);
  }
  const auto magnifies = [](float multiplier) { return std::abs(multiplier) >= 1; };
  integers_.packing = problem.has_input(kResidualInput)
                          ? PackingOf(steps.sum.output, /*may_overflow=*/true)
                          : PackingOf(steps.output, std::ranges::any_of(multipliers_, magnifies));
}

Epilogue PreparedEpilogue::For(const KernelCall& call) const {
  Epilogue epilogue{.multipliers = multipliers_.empty() ? nullptr : multipliers_.data(),
                    .residual = call.In<char>(kResidualInput),
                    .output = call.Out<char>(),
                    .floats = floats_,
                    .integers = &integers_};
  if (!slopes_.empty()) epilogue.floats.activation.slopes = slopes_.data();
  return epilogue;
}

}  // namespace strop::simd
