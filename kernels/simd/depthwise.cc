// Depthwise convolution, where every group reads one channel, in floats and 8 bits.
#include "kernels/simd/depthwise.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/escaping.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {
namespace {

// A sum of halves is kept this short, for its rounding errors.
constexpr int64_t kMostTapsInHalves = 258;

// DepthwiseLine::slides.
bool Slides(const Problem& problem, const Target& target) {
  if (!IsFloat(problem.input().type) &&
      (problem.has_input(kResidualInput) || problem.output().dims[1] < kFewestSlidingChannels ||
       problem.params.Get<Requantization>().multipliers.empty())) {
    return false;
  }
  return CanSlide(IsArm(target) ? LongestAxisLast(problem) : Window::Of(problem).axes, target);
}

DepthwiseType DepthwiseTypeFor(const Problem& problem, const MicrokernelTable& ukernels,
                               const Target& target) {
  using enum DepthwiseType;
  const auto has = [&](DepthwiseType type) {
    return ukernels.depthwise[static_cast<size_t>(type)].channels > 0;
  };
  if (IsFloat(problem.input().type)) return problem.input().type == DataType::kF16 ? kF16 : kF32;
  if (has(kInt8) && problem.input(kWeightsInput).dims.back() > 1 && Slides(problem, target) &&
      HasCentredWeights(problem)) {
    return kInt8;
  }
  return has(kInt8InInt16) ? kInt8InInt16 : kInt8InPairs;
}

DepthwiseChoice ChooseDepthwise(const Problem& problem, const Target& target) {
  const int64_t channels = problem.output().dims[1];
  const auto seconds = [&](const DepthwiseChoice& choice) {
    // The second term is for loads and stores, which cost the same per vector at any width.
    return static_cast<double>(CeilDivide(channels, choice.microkernel().channels)) *
           choice.microkernel().tap_cost *
           (1 / VectorsPerSecond(*choice.ukernels, target) +
            0.3 / VectorsPerSecond(WidestMicrokernels(target), target));
  };
  DepthwiseChoice best;
  for (const MicrokernelTable& ukernels : MicrokernelTables(target)) {
    const DepthwiseChoice choice{&ukernels, DepthwiseTypeFor(problem, ukernels, target)};
    if (choice.microkernel().channels > channels) continue;
    if (best.ukernels == nullptr || seconds(choice) < seconds(best)) best = choice;
  }
  return best;
}

absl::StatusOr<double> EstimateDepthwise(const Problem& problem, const Target& target) {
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
  const DepthwiseChoice choice = ChooseDepthwise(problem, target);
  if (choice.ukernels == nullptr) return Unsupported("there are too few channels");
  const auto [d, h, w] = LongestAxisLast(problem);
  if (d.kernel * h.kernel > kMostWindowRows ||
      (choice.type == DepthwiseType::kF16 && taps > kMostTapsInHalves)) {
    return Unsupported("the window is too large");
  }
  const DepthwiseMicrokernel& microkernel = choice.microkernel();
  const auto vectors =
      static_cast<double>(problem.output().dims[0] * d.output * h.output * CeilDivide(w.output, 4) *
                          4 * CeilDivide(channels, microkernel.channels));
  const double repeating =
      channels == problem.input().dims[1]
          ? 0
          : ReorderSeconds(4 * static_cast<double>(problem.output().count()), target);
  return vectors * (microkernel.tap_cost * static_cast<double>(taps) + (is_float ? 3 : 12)) /
             VectorsPerSecond(*choice.ukernels, target) +
         repeating + MemorySeconds(problem.BytesMoved(), target);
}

// Writes centred weights as [row / kRows][tap of the row][channel][row % kRows], where a row has
// `width` taps, and each channel's sum to `sums`.
template <typename Packed, int kRows>
void PackIntegerTaps(const Tensor& source, const Tensor& zeros, int64_t width, std::byte* bytes,
                     int32_t* sums) {
  const int64_t channels = source.dims()[0];
  const int64_t rows = source.count() / channels / width;
  const ByteFormat format = FormatOf(source.type(), 0);
  const auto* weights = reinterpret_cast<const uint8_t*>(source.data());
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int32_t zero =
        format.zero + ZeroPointAt(source.type(), zeros.data(), zeros.count() > 1 ? channel : 0);
    int32_t sum = 0;
    for (int64_t row = 0; row < rows; ++row) {
      Packed* packed = reinterpret_cast<Packed*>(bytes) +
                       (row / kRows * width * channels + channel) * kRows + row % kRows;
      for (int64_t tap = 0; tap < width; ++tap, packed += channels * kRows) {
        const int32_t weight = (*weights++ ^ format.flip) - zero;
        *packed = static_cast<Packed>(weight);
        sum += weight;
      }
    }
    sums[channel] = sum;
  }
}

// As DepthwiseType says. Quantized weights are followed by each channel's sum, as int32.
Bytes PackDepthwiseWeights(const Problem& problem, DepthwiseType type, const Target& target,
                           WeightCache& cache) {
  using enum DepthwiseType;
  const Operand& weights = problem.input(kWeightsInput);
  const int64_t channels = weights.dims[0];
  const int64_t taps = weights.count() / channels;
  const bool is_float = IsFloat(weights.type);
  const int64_t width = JoinsRows(type) && Slides(problem, target) ? weights.dims.back() : 1;
  const uint64_t weight_bytes = DepthwiseWeightBytes(type, channels, taps, width);
  const Tensor zeros = problem.has_input(kWeightZeroPointInput)
                           ? problem.input(kWeightZeroPointInput).constant.Load()
                           : Tensor::Zeros(weights.type, {1});
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    std::memset(packed, 0, weight_bytes);
    if (is_float) {
      return CopyStrided(SizeOf(weights.type), {taps, channels}, source.data(), {1, taps}, packed,
                         {channels, 1});
    }
    const auto pack_taps = type == kInt8          ? PackIntegerTaps<int8_t, 4>
                           : type == kInt8InPairs ? PackIntegerTaps<int16_t, 2>
                                                  : PackIntegerTaps<int16_t, 1>;
    pack_taps(source, zeros, width, packed, reinterpret_cast<int32_t*>(packed + weight_bytes));
  };
  return cache.Pack(weights.constant,
                    absl::StrCat("depthwise ", static_cast<int>(type), " ",
                                 type == kInt8InPairs ? absl::StrCat("by ", width, " ") : "",
                                 absl::BytesToHexString(zeros.bytes().view())),
                    weight_bytes + (is_float ? 0 : 4 * channels), pack);
}

bool TakesDepthwiseBiasAsItIs(const Problem& problem) {
  return IsFloat(problem.input().type) && problem.has_input(kBiasInput);
}

absl::StatusOr<CompiledKernel> CompileDepthwise(const Problem& problem, const Target& target,
                                                WeightCache& cache) {
  const int64_t channels = problem.output().dims[1];
  const DepthwiseChoice choice = ChooseDepthwise(problem, target);
  // To whole vectors, as Epilogue asks.
  const int64_t padded = CeilDivide(channels, choice.ukernels->lanes) * choice.ukernels->lanes;
  const bool is_signed = problem.input().type == DataType::kI8;
  auto compiled = std::make_shared<CompiledDepthwise>(
      CompiledDepthwise{choice, PackDepthwiseWeights(problem, choice.type, target, cache),
                        PreparedEpilogue(problem, 1, channels, padded),
                        (is_signed ? 128 : 0) - (IsArm(target) ? 128 : 0)});
  if (!TakesDepthwiseBiasAsItIs(problem) && !IsVariable(problem, kBiasInput) &&
      !IsVariable(problem, kInputZeroPointInput)) {
    compiled->bias.resize(padded);
    compiled->CorrectBias(problem, LoadIfPresent(problem, kBiasInput).data(),
                          LoadIfPresent(problem, kInputZeroPointInput).data(),
                          compiled->bias.data());
  }
  return CompiledKernel{.data = std::move(compiled),
                        .packed_inputs = 1 << kWeightsInput,
                        .detail = choice.ukernels->name};
}

// Scratch memory holds the corrected bias, and then the repeated input.
struct BoundDepthwise {
  uint64_t bias_bytes() const { return corrects_bias ? AlignUp(4 * loop.lines.channels) : 0; }

  void CorrectBias(const KernelCall& call, Region /*whole*/) const {
    compiled->CorrectBias(call.problem, call.In(kBiasInput), call.In(kInputZeroPointInput),
                          reinterpret_cast<uint32_t*>(call.scratch));
  }

  // With a depth multiplier above 1, each channel is repeated for every output channel that reads
  // it.
  void RepeatInput(const KernelCall& call, Region region) const {
    const int64_t size = loop.lines.element_bytes;
    CopyStrided(size, {region.end - region.begin, repeats}, call.In() + region.begin * size, {1, 0},
                call.scratch + bias_bytes() + region.begin * size * repeats, {repeats, 1});
  }

  void Convolve(const KernelCall& call, Region region) const {
    const DataType type = call.input().type;
    DepthwiseLine line{.weights = compiled->weights.data(),
                       .is_unsigned = type == DataType::kU8,
                       .padding = ZeroPointAt(type, call.In(kInputZeroPointInput)),
                       .epilogue = compiled->epilogue.For(call)};
    line.epilogue.bias = corrects_bias ? call.scratch : call.In(kBiasInput);
    if (!compiled->bias.empty()) line.epilogue.bias = compiled->bias.data();
    loop.Run(repeats == 1 ? call.In<char>() : reinterpret_cast<char*>(call.scratch + bias_bytes()),
             line, region);
  }

  const CompiledDepthwise* compiled;
  DepthwiseLoop loop;
  int64_t repeats = 1;
  bool corrects_bias = false;
};

absl::Status BindDepthwise(const Problem& problem, Binder& binder) {
  const Operand& input = problem.input();
  const auto& compiled = binder.compiled<CompiledDepthwise>();
  BoundDepthwise* bound = binder.Keep(
      BoundDepthwise{.compiled = &compiled,
                     .loop = compiled.LoopFor(problem, binder.target()),
                     .repeats = problem.output().dims[1] / input.dims[1],
                     .corrects_bias = compiled.bias.empty() && !TakesDepthwiseBiasAsItIs(problem)});
  DepthwiseLoop& loop = bound->loop;
  const auto& [d, h, w] = loop.lines.axes;
  if (d.kernel * h.kernel > kMostWindowRows) return Unsupported("the window is too large");
  if (compiled.choice.type == DepthwiseType::kInt8 && !loop.slides) {
    return Unsupported("the weights were packed for other padding");
  }
  loop.SplitFor(binder.target());

  binder.AddScratch(bound->bias_bytes());
  if (bound->corrects_bias) binder.AddPhase<&BoundDepthwise::CorrectBias>(bound);
  if (bound->repeats > 1) {
    binder.AddScratch(bound->repeats * input.byte_size());
    binder.AddPhase<&BoundDepthwise::RepeatInput>(bound, input.count(), bound->repeats);
  }
  binder.AddPhase<&BoundDepthwise::Convolve>(bound, loop.tasks(), loop.task_cost());
  return absl::OkStatus();
}

KernelDef DepthwiseKernel(OpId op, TypeSet types, absl::string_view variant = "depthwise",
                          Features features = 0) {
  return {.op = op,
          .variant = variant,
          .types = types,
          .features = features,
          .layouts = {.plain = false, .channels_last = true},
          .estimate = EstimateDepthwise,
          .compile = CompileDepthwise,
          .bind = BindDepthwise,
          .band_multiple = 1};
}

}  // namespace

void CompiledDepthwise::CorrectBias(const Problem& problem, const void* bias,
                                    const void* zero_point, uint32_t* result) const {
  const int64_t channels = problem.output().dims[1];
  const DataType type = problem.input().type;
  std::memset(result, 0, 4 * channels);
  if (bias != nullptr) std::memcpy(result, bias, problem.input(kBiasInput).byte_size());
  if (IsFloat(type)) return;
  const auto zero = static_cast<uint32_t>(ZeroPointAt(type, zero_point) + input_shift);
  const auto* sums = reinterpret_cast<const uint32_t*>(weights.data() + weights.size()) - channels;
  for (int64_t i = 0; i < channels; ++i) result[i] -= zero * sums[i];
}

DepthwiseLoop CompiledDepthwise::LoopFor(const Problem& problem, const Target& target) const {
  return {.microkernel = &choice.microkernel(),
          .lines = {.batch = problem.input().dims[0],
                    .axes = LongestAxisLast(problem),
                    .channels = problem.output().dims[1],
                    .element_bytes = static_cast<int64_t>(SizeOf(problem.input().type)),
                    .lists_padding = true},
          .output_bytes = static_cast<int64_t>(SizeOf(problem.output().type)),
          .slides = Slides(problem, target)};
}

KernelDef FloatDepthwiseKernel() { return DepthwiseKernel(op::kConv, {DataType::kF32}); }

void AddDepthwiseKernels(KernelList& kernels) {
  kernels.push_back(FloatDepthwiseKernel());
  kernels.push_back(DepthwiseKernel(op::kQuantizedConv, kByteTypes));
}

void AddHalfDepthwiseKernel(KernelList& kernels) {
  kernels.push_back(
      DepthwiseKernel(op::kConv, {DataType::kF16}, "depthwise_f16", feature::kNeonFp16));
}

}  // namespace strop::simd
