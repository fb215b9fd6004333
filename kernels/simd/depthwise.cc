// Depthwise convolution, where every group reads one channel, in float32 and 8 bits.
#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/indirection.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {
namespace {

// 8-bit inputs are accumulated in floats. Those are exact up to 2^24, which is this many products
// of two bytes.
constexpr int64_t kMostExactTaps = 258;

// The quickest table whose vectors the channels fill, or null if there is none.
const MicrokernelTable* DepthwiseMicrokernels(int64_t channels) {
  const auto seconds = [&](const MicrokernelTable& ukernels) {
    // The second term is for loads and stores, which cost the same per vector at any width.
    return static_cast<double>(CeilDivide(channels, ukernels.lanes)) *
           (1 / VectorsPerSecond(ukernels) + 0.3 / VectorsPerSecond(WidestMicrokernels()));
  };
  const MicrokernelTable* best = nullptr;
  for (const MicrokernelTable& ukernels : MicrokernelTables()) {
    if (ukernels.lanes <= channels && (best == nullptr || seconds(ukernels) < seconds(*best)))
      best = &ukernels;
  }
  return best;
}

absl::StatusOr<double> EstimateDepthwise(const Problem& problem) {
  const Operand& weights = problem.input(kWeightsInput);
  const int64_t channels = weights.dims[0];
  const int64_t taps = weights.count() / channels;
  const bool is_float = IsFloat(weights.type);
  if (weights.dims[1] != 1 || problem.params.Get<ConvGeometry>().group == 1)
    return Unsupported("it is not depthwise");
  if (!weights.constant || (problem.has_input(kWeightZeroPointInput) &&
                            !problem.input(kWeightZeroPointInput).constant)) {
    return Unsupported("the weights are not a constant");
  }
  if (!is_float) STROP_RETURN_IF_ERROR(CheckInt8Gemm(problem));
  const auto [d, h, w] = LongestAxisLast(problem);
  if (d.kernel * h.kernel > kMostWindowRows || (!is_float && taps > kMostExactTaps)) {
    return Unsupported("the window is too large");
  }
  const MicrokernelTable* ukernels = DepthwiseMicrokernels(channels);
  if (ukernels == nullptr) return Unsupported("there are too few channels");
  const auto vectors =
      static_cast<double>(problem.output().dims[0] * d.output * h.output * CeilDivide(w.output, 4) *
                          4 * CeilDivide(channels, ukernels->lanes));
  const double repeating = channels == problem.input().dims[1]
                               ? 0
                               : ReorderSeconds(4 * static_cast<double>(problem.output().count()));
  return vectors * (1.3 * static_cast<double>(taps) + (is_float ? 3 : 12)) /
             VectorsPerSecond(*ukernels) +
         repeating + MemorySeconds(problem.BytesMoved());
}

// Packs the weights as floats in [tap][channel] order, with zero points subtracted. Quantized
// weights are followed by each channel's sum, as int32.
Bytes PackDepthwiseWeights(const Problem& problem, WeightCache& cache) {
  const Operand& weights = problem.input(kWeightsInput);
  const int64_t channels = weights.dims[0];
  const int64_t taps = weights.count() / channels;
  const bool is_float = IsFloat(weights.type);
  const Tensor zeros = problem.has_input(kWeightZeroPointInput)
                           ? problem.input(kWeightZeroPointInput).constant.Load()
                           : Tensor::Zeros(weights.type, {1});
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    if (is_float) {
      return CopyStrided(4, {taps, channels}, source.data(), {1, taps}, packed, {channels, 1});
    }
    auto* centred = reinterpret_cast<float*>(packed);
    auto* sums = reinterpret_cast<int32_t*>(centred + weights.count());
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int32_t zero = ZeroPointAt(weights.type, zeros.data(), zeros.count() > 1 ? channel : 0);
      sums[channel] = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int32_t weight =
            ZeroPointAt(weights.type, source.data(), channel * taps + tap) - zero;
        centred[tap * channels + channel] = static_cast<float>(weight);
        sums[channel] += weight;
      }
    }
  };
  return cache.Pack(weights.constant, "depthwise " + absl::BytesToHexString(zeros.bytes().view()),
                    4 * (weights.count() + (is_float ? 0 : channels)), pack);
}

template <typename T>
void RepeatEach(const T* x, Share share, int64_t repeats, T* y) {
  // The usual counts are constants, so that the compiler can vectorize them.
  const auto repeat = [&](auto count) {
    for (int64_t i = share.begin; i < share.end; ++i)
      std::fill_n(y + i * count, int64_t{count}, x[i]);
  };
  if (repeats == 2) return repeat(std::integral_constant<int64_t, 2>());
  if (repeats == 4) return repeat(std::integral_constant<int64_t, 4>());
  repeat(repeats);
}

class DepthwiseKernel {
 public:
  DepthwiseKernel(const Problem& problem, WeightCache& cache)
      : lines_{.batch = problem.input().dims[0],
               .axes = LongestAxisLast(problem),
               .channels = problem.output().dims[1],
               .element_bytes = static_cast<int64_t>(SizeOf(problem.input().type)),
               .lists_padding = true},
        ukernels_(*DepthwiseMicrokernels(lines_.channels)),
        taps_(problem.input(kWeightsInput).count() / lines_.channels),
        repeats_(lines_.channels / problem.input().dims[1]),
        weights_(PackDepthwiseWeights(problem, cache)),
        epilogue_(problem, 1, lines_.channels, lines_.channels) {}

  const char* isa_name() const { return ukernels_.name; }
  uint64_t ScratchBytes(const Operand& input) const {
    return bias_bytes() + (repeats_ > 1 ? repeats_ * input.byte_size() : 0);
  }

  void Run(const KernelCall& call) const {
    const DataType type = call.input().type;
    const int32_t zero_point = ZeroPointAt(type, call.In(kInputZeroPointInput));
    Epilogue epilogue = epilogue_.For(call);
    epilogue.bias = BiasFor(call, zero_point);
    const auto convolve = IsFloat(type)           ? ukernels_.depthwise_floats
                          : type == DataType::kI8 ? ukernels_.depthwise_signed
                                                  : ukernels_.depthwise_unsigned;
    const auto output_bytes = static_cast<int64_t>(SizeOf(call.output().type));
    const int64_t pixel_cost = (2 * taps_ + 8) * CeilDivide(lines_.channels, ukernels_.lanes);
    lines_.ForEach(InputOf(call), pixel_cost, [&](const WindowIndirection::Line& line) {
      convolve({line.window, reinterpret_cast<const float*>(weights_.data()),
                static_cast<float>(zero_point),
                Shifted(epilogue, line.output_index * output_bytes)});
    });
  }

 private:
  uint64_t bias_bytes() const { return AlignUp(4 * lines_.channels); }

  // The microkernel does not subtract the input's zero point, so zero_point * (the sum of each
  // channel's weights) is subtracted from the bias instead.
  const void* BiasFor(const KernelCall& call, int32_t zero_point) const {
    const int64_t channels = lines_.channels;
    const std::byte* bias = call.In(kBiasInput);
    if (bias != nullptr && zero_point == 0) return bias;
    auto* result = reinterpret_cast<uint32_t*>(call.scratch);
    if (bias != nullptr) {
      std::memcpy(result, bias, 4 * channels);
    } else {
      std::fill_n(result, channels, 0);
    }
    if (zero_point == 0) return result;
    const auto* sums = reinterpret_cast<const uint32_t*>(weights_.data()) + taps_ * channels;
    for (int64_t i = 0; i < channels; ++i) result[i] -= static_cast<uint32_t>(zero_point) * sums[i];
    return result;
  }

  // The input. With a depth multiplier above 1 it is a copy, in which each channel is repeated for
  // every output channel that reads it.
  const char* InputOf(const KernelCall& call) const {
    if (repeats_ == 1) return call.In<char>();
    std::byte* repeated = call.scratch + bias_bytes();
    ParallelFor(call.input().count(), repeats_, [&](Share share) {
      if (lines_.element_bytes == 1) {
        RepeatEach(call.In<uint8_t>(), share, repeats_, reinterpret_cast<uint8_t*>(repeated));
      } else {
        RepeatEach(call.In<float>(), share, repeats_, reinterpret_cast<float*>(repeated));
      }
    });
    return reinterpret_cast<const char*>(repeated);
  }

  WindowIndirection lines_;
  const MicrokernelTable& ukernels_;
  int64_t taps_;
  int64_t repeats_;
  Bytes weights_;
  PreparedEpilogue epilogue_;
};

absl::StatusOr<Kernel> PrepareDepthwise(const Problem& problem, WeightCache& cache) {
  const auto kernel = std::make_shared<const DepthwiseKernel>(problem, cache);
  return Kernel{.run =
                    [kernel](const KernelCall& call) {
                      kernel->Run(call);
                      return absl::OkStatus();
                    },
                .scratch_bytes = kernel->ScratchBytes(problem.input()),
                .packed_inputs = 1 << kWeightsInput,
                .detail = kernel->isa_name()};
}

}  // namespace

void AddDepthwiseKernels(KernelList& kernels) {
  KernelDef kernel{.op = op::kConv,
                   .variant = "depthwise",
                   .types = {DataType::kF32},
                   .layouts = {.plain = false, .channels_last = true},
                   .estimate = EstimateDepthwise,
                   .prepare = PrepareDepthwise};
  kernels.push_back(kernel);
  kernel.op = op::kQuantizedConv;
  kernel.types = kByteTypes;
  kernels.push_back(kernel);
}

}  // namespace strop::simd
