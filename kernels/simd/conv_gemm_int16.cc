// Quantized convolutions and GEMMs whose input, output or residual has 16 bits.
//
// The 8-bit kernels can give their exact int32 accumulators. A 16-bit input is 256 * high + low,
// and so is its zero point, so running such a kernel on each of the two planes of bytes gives the
// 16-bit accumulators too. Requantization is then a pass of its own.
#include <algorithm>
#include <array>
#include <utility>

#include "kernels/common/requantize.h"
#include "kernels/common/type_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/registry.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/matrix.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/support/bytes.h"

namespace strop::simd {
namespace {

bool HasInt16Input(const Problem& problem) { return SizeOf(problem.input().type) == 2; }

int64_t OutputChannels(const Problem& problem) {
  return IsConvolution(*problem.op) ? problem.output().dims[1] : GemmShape::Of(problem).n;
}

// The 8-bit problem that gives the int32 accumulators for one plane of bytes.
Problem SumsOfBytes(const Problem& problem) {
  Problem bytes = problem;
  bytes.params.Edit<Requantization>() = Requantization::None();
  bytes.outputs[0].type = DataType::kI32;
  bytes.inputs.resize(kWeightZeroPointInput + 1);
  bytes.inputs[kResidualInput] = {};
  if (HasInt16Input(problem)) {
    bytes.inputs[0] = {true, DataType::kU8, problem.input().dims, problem.input().layout};
    bytes.inputs[kInputZeroPointInput] = {true, DataType::kU8};
    bytes.inputs[kBiasInput] = {};
  }
  return bytes;
}

// int16 is made unsigned by adding 32768. The zero point gets the same, so x - zero_point stays as
// it was.
void SplitIntoBytes(DataType type, const uint16_t* x, int64_t count, uint8_t* __restrict low,
                    uint8_t* __restrict high) {
  const uint8_t flip = type == DataType::kI16 ? 0x80 : 0;
  for (int64_t i = 0; i < count; ++i) {
    low[i] = static_cast<uint8_t>(x[i]);
    high[i] = static_cast<uint8_t>(x[i] >> 8) ^ flip;
  }
}

// Scratch memory holds the 8-bit kernel's own scratch, then each plane's accumulators, then the
// planes of bytes.
class ConvGemmInt16Kernel {
 public:
  ConvGemmInt16Kernel(const Problem& problem, Problem bytes, Kernel inner)
      : bytes_(std::move(bytes)),
        inner_(std::move(inner)),
        steps_(problem.params.Get<Requantization>()),
        channels_(OutputChannels(problem)),
        planes_(HasInt16Input(problem) ? 2 : 1),
        sums_offset_(AlignUp(inner_.scratch_bytes)),
        sums_bytes_(AlignUp(bytes_.output().byte_size())),
        plane_bytes_(planes_ == 1 ? 0 : AlignUp(bytes_.input().byte_size())) {
    steps_.multipliers.resize(channels_, float{steps_.multipliers.front()});
  }

  uint64_t scratch_bytes() const { return sums_offset_ + planes_ * (sums_bytes_ + plane_bytes_); }

  absl::Status Run(const KernelCall& call) const {
    std::array<const void*, kWeightZeroPointInput + 1> inputs{};
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = bytes_.has_input(i) ? call.In(i) : nullptr;
    auto* planes = reinterpret_cast<uint8_t*>(Sums(call, planes_));
    std::array<uint8_t, 2> zero_points{};
    if (planes_ == 2) {
      const DataType type = call.input().type;
      constexpr uint16_t kZero = 0;
      const auto* zero_point = call.In<uint16_t>(kInputZeroPointInput);
      SplitIntoBytes(type, zero_point != nullptr ? zero_point : &kZero, 1, zero_points.data(),
                     &zero_points[1]);
      SplitIntoBytes(type, call.In<uint16_t>(), call.input().count(), planes,
                     planes + plane_bytes_);
    }
    for (int64_t plane = 0; plane < planes_; ++plane) {
      if (planes_ == 2) {
        inputs[0] = planes + plane * plane_bytes_;
        inputs[kInputZeroPointInput] = &zero_points[plane];
      }
      void* sums = Sums(call, plane);
      STROP_RETURN_IF_ERROR(inner_.run({bytes_, inputs, {&sums, 1}, call.scratch}));
    }
    ParallelFor(call.output().count(), 4, [&](Share share) {
      for (int64_t at = share.begin; at < share.end; at += kLongestConversion) {
        Finish(call, at, std::min(kLongestConversion, share.end - at));
      }
    });
    return absl::OkStatus();
  }

 private:
  int32_t* Sums(const KernelCall& call, int64_t plane) const {
    return reinterpret_cast<int32_t*>(call.scratch + sums_offset_ + plane * sums_bytes_);
  }

  // Joins the planes' accumulators, and scales them, for `count` adjacent channels of one pixel.
  void Scale(const KernelCall& call, int64_t at, int64_t channel, int64_t count, float* y) const {
    const int32_t* low = Sums(call, 0) + at;
    const float* multipliers = steps_.multipliers.data() + channel;
    if (planes_ == 1) {
      for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(low[i]) * multipliers[i];
      return;
    }
    const int32_t* high = Sums(call, 1) + at;
    const auto* biases = call.In<uint64_t>(kBiasInput);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bias = biases != nullptr ? biases[channel + i] : 0;
      const auto sum = static_cast<int64_t>(bias + (int64_t{high[i]} * 256 + low[i]));
      y[i] = static_cast<float>(sum) * multipliers[i];
    }
  }

  void Finish(const KernelCall& call, int64_t start, int64_t count) const {
    std::array<float, kLongestConversion> values;
    float* y = values.data();
    for (int64_t done = 0, channel = start % channels_; done < count; channel = 0) {
      const int64_t run = std::min(channels_ - channel, count - done);
      Scale(call, start + done, channel, run, y + done);
      done += run;
    }
    const bool sums = call.has_input(kResidualInput);
    if (!sums || steps_.rounds_before_sum) ApplySaturation(steps_.output, y, y, count);
    if (sums) {
      std::array<float, kLongestConversion> residual;
      const DataType type = call.input(kResidualInput).type;
      ConvertRun(type, call.In(kResidualInput) + start * SizeOf(type), DataType::kF32,
                 residual.data(), count);
      QuantizedPair sum = steps_.sum;
      if (!steps_.rounds_before_sum) sum.zero_points[0] = 0;
      AddQuantizedPairs(sum, y, residual.data(), y, count);
    }
    const DataType type = call.output().type;
    ConvertRun(DataType::kF32, y, type, call.Out() + start * SizeOf(type), count);
  }

  Problem bytes_;
  Kernel inner_;
  // With a multiplier for every channel.
  Requantization steps_;
  int64_t channels_;
  int64_t planes_;
  uint64_t sums_offset_;
  uint64_t sums_bytes_;
  uint64_t plane_bytes_;
};

absl::StatusOr<double> EstimateConvGemmInt16(const Problem& problem) {
  // An int32 holds the sum of this many products of two 8-bit values without their zero points.
  constexpr int64_t kMostTerms = (int64_t{1} << 31) / (255 * 255);
  const auto is_wide = [](DataType type) { return SizeOf(type) == 2; };
  const DataType rounded = problem.params.Get<Requantization>().output.type;
  if (!HasInt16Input(problem) && !is_wide(rounded) && !is_wide(problem.output().type) &&
      !(problem.has_input(kResidualInput) && is_wide(problem.input(kResidualInput).type))) {
    return Unsupported("nothing has 16 bits");
  }
  if (rounded == DataType::kI32) return Unsupported("it does not give bare sums");
  const int64_t channels = OutputChannels(problem);
  if (HasInt16Input(problem) && problem.input(kWeightsInput).count() / channels > kMostTerms) {
    return Unsupported("the sums are too long");
  }
  if (problem.has_input(kBiasInput) && problem.input(kBiasInput).count() != channels) {
    return Unsupported("the bias is not one number per channel");
  }
  STROP_ASSIGN_OR_RETURN(const EstimatedKernel best,
                         QuickestKernel(SumsOfBytes(problem), Backend::kSimd));
  return (HasInt16Input(problem) ? 2 : 1) * best.seconds +
         MemorySeconds(16 * static_cast<double>(problem.output().count()));
}

absl::StatusOr<Kernel> PrepareConvGemmInt16(const Problem& problem, WeightCache& cache) {
  Problem bytes = SumsOfBytes(problem);
  STROP_ASSIGN_OR_RETURN(const EstimatedKernel best, QuickestKernel(bytes, Backend::kSimd));
  STROP_ASSIGN_OR_RETURN(const Kernel inner, best.def->Prepare(bytes, cache));
  const auto kernel = std::make_shared<const ConvGemmInt16Kernel>(problem, std::move(bytes), inner);
  return Kernel{.run = [kernel](const KernelCall& call) { return kernel->Run(call); },
                .scratch_bytes = kernel->scratch_bytes(),
                .packed_inputs = inner.packed_inputs & (1U << kWeightsInput),
                .detail = best.def->Name()};
}

}  // namespace

void AddConvGemmInt16Kernels(KernelList& kernels) {
  for (const OpId op :
       OpIds{op::kQuantizedConv, op::kQuantizedConvTranspose, op::kQuantizedMatMul}) {
    const bool has_window = op != op::kQuantizedMatMul;
    kernels.push_back({.op = op,
                       .variant = "wide",
                       .types = kQuantizedTypes,
                       .layouts = {.plain = !has_window, .channels_last = has_window},
                       .estimate = EstimateConvGemmInt16,
                       .prepare = PrepareConvGemmInt16});
  }
}

}  // namespace strop::simd
