// Depthwise DynamicQuantizedConv. With so few weights, integers would save nothing. So the input is
// quantized and dequantized, and the float kernel convolves that with the dequantized weights.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dynamic_ranges.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

Constant DequantizedFilters(const Problem& problem) {
  std::vector<Constant> sources;
  for (const int input : {kWeightsInput, kWeightScaleInput, kWeightZeroPointInput}) {
    if (problem.has_input(input)) sources.push_back(problem.input(input).constant);
  }
  const auto dequantize = [](absl::Span<const Tensor> stored, Tensor& result) {
    const int64_t taps = result.count() / result.dims()[0];
    for (int64_t i = 0; i < result.count(); ++i) {
      const auto of_channel = [&](const Tensor& numbers) {
        return numbers.Read<double>()[i / taps % numbers.count()];
      };
      const double centred =
          stored[0].Read<double>()[i] - (stored.size() > 2 ? of_channel(stored[2]) : 0);
      result.mutable_data<float>()[i] = static_cast<float>(centred * of_channel(stored[1]));
    }
  };
  return Constant::Derived(DataType::kF32, problem.input(kWeightsInput).dims, std::move(sources),
                           dequantize);
}

Problem AsFloatConvolution(const Problem& problem) {
  Problem floats = problem;
  floats.op = FindOp(op::kConv);
  floats.params =
      Params(ConvParams{problem.params.Get<ConvGeometry>(), problem.params.Get<Activation>()});
  floats.inputs.resize(kResidualInput + 1);
  Operand& weights = floats.inputs[kWeightsInput];
  weights.type = DataType::kF32;
  weights.constant = DequantizedFilters(problem);
  weights.known = nullptr;
  return floats;
}

absl::StatusOr<double> EstimateDynamicDepthwise(const Problem& problem, const Target& target) {
  if (problem.input(kWeightsInput).dims[1] != 1) return Unsupported("it is not depthwise");
  for (const int input : {kWeightsInput, kWeightScaleInput, kWeightZeroPointInput}) {
    if (IsVariable(problem, input)) return Unsupported("the weights are not a constant");
  }
  STROP_ASSIGN_OR_RETURN(const double seconds,
                         FloatDepthwiseKernel().Estimate(AsFloatConvolution(problem), target));
  return seconds + MemorySeconds(3 * static_cast<double>(problem.input().byte_size()), target);
}

struct CompiledDynamicDepthwise {
  std::shared_ptr<const Problem> floats;
  KernelDef inner_def;
  CompiledKernel inner;
};

absl::StatusOr<CompiledKernel> CompileDynamicDepthwise(const Problem& problem, const Target& target,
                                                       WeightCache& cache) {
  const auto compiled = std::make_shared<CompiledDynamicDepthwise>();
  compiled->floats = std::make_shared<Problem>(AsFloatConvolution(problem));
  compiled->inner_def = FloatDepthwiseKernel();
  STROP_ASSIGN_OR_RETURN(compiled->inner,
                         compiled->inner_def.Compile(*compiled->floats, target, cache));
  return CompiledKernel{compiled, 1U << kWeightsInput, compiled->inner.detail};
}

// A session's copy of the float problem, which has the sizes of its latest binding.
struct SizedFloatConvolution {
  std::shared_ptr<const Problem> origin;
  Problem problem;
};

struct RoundedInput {
  float* In(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch + offset);
  }

  void Write(const KernelCall& call, Region tasks) const {
    std::array<uint8_t, BoundRanges::kPieceLength> bytes;
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const BoundRanges::Piece piece = ranges->PieceAt(task);
      const RangeQuantization& range = ranges->Of(call, piece.item);
      QuantizeByRange(*ukernels, range, /*is_signed=*/false, call.In<float>() + piece.start,
                      bytes.data(), piece.length);
      ukernels->dequantize_bytes({bytes.data(), 1, FormatOf(DataType::kU8, range.zero_point)},
                                 {&range.scale, 0}, In(call) + piece.start, piece.length);
    }
  }

  // Also for windows that lie wholly in the padding, which have met no NaN.
  void SpreadNan(const KernelCall& call, Region items) const {
    const int64_t length = call.output().count() / ranges->items();
    for (int64_t item = items.begin; item < items.end; ++item) {
      if (std::isfinite(ranges->Of(call, item).scale)) continue;
      std::fill_n(call.Out<float>() + item * length, length, NAN);
    }
  }

  const MicrokernelTable* ukernels;
  const BoundRanges* ranges;
  uint64_t offset;
};

struct FloatDepthwisePhase {
  absl::Status Run(const KernelCall& call, Region region) const {
    const std::array<const void*, kResidualInput + 1> inputs = {
        input->In(call), nullptr, call.In(kBiasInput), call.In(kResidualInput)};
    return inner->run(inner->parameters, {*floats, inputs, call.outputs, call.scratch}, region);
  }

  const Problem* floats;
  const RoundedInput* input;
  const Phase* inner;
};

absl::Status BindDynamicDepthwise(const Problem& problem, Binder& binder) {
  const auto& compiled = binder.compiled<CompiledDynamicDepthwise>();
  auto& [origin, floats] = binder.State<SizedFloatConvolution>();
  if (origin != compiled.floats) {
    origin = compiled.floats;
    floats = *origin;
  }
  for (const int i : {0, kResidualInput}) floats.inputs[i].dims = problem.input(i).dims;
  floats.outputs[0].dims = problem.output().dims;
  STROP_ASSIGN_OR_RETURN(const absl::Span<const Phase> phases,
                         binder.BindInner(compiled.inner_def, compiled.inner, floats));
  const BoundRanges& ranges = BoundRanges::Add(problem, binder);
  const RoundedInput* input =
      binder.Keep(RoundedInput{&WidestMicrokernels(binder.target()), &ranges,
                               binder.AddScratch(problem.input().byte_size())});
  binder.AddPhase<&RoundedInput::Write>(input, ranges.tasks(), ranges.task_cost());
  for (const Phase& phase : phases) {
    binder.AddPhase<&FloatDepthwisePhase::Run>(
        binder.Keep(FloatDepthwisePhase{&floats, input, &phase}), phase.tasks, phase.task_cost);
  }
  binder.AddPhase<&RoundedInput::SpreadNan>(input, ranges.items());
  return absl::OkStatus();
}

}  // namespace

void AddDynamicDepthwiseKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kDynamicQuantizedConv,
                     .variant = "depthwise",
                     .types = {DataType::kF32},
                     .layouts = {.plain = false, .channels_last = true},
                     .estimate = EstimateDynamicDepthwise,
                     .compile = CompileDynamicDepthwise,
                     .bind = BindDynamicDepthwise});
}

}  // namespace strop::simd
