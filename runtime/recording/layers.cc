// Convolutions and matrix products, with the weights that their kernels have packed.
#include <cstring>

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/simd/conv_gemm.h"
#include "kernels/simd/depthwise.h"
#include "kernels/simd/winograd.h"
#include "runtime/recording/nodes.h"
#include "schema/ops/ops.h"
#include "schema/ops/squeeze_excite.h"

namespace strop::replay {
namespace {

absl::Status CheckFixedLists(const Problem& problem) {
  const bool has_zero_point = !IsFloat(problem.input().type);
  if (IsVariable(problem, kBiasInput) ||
      (has_zero_point && IsVariable(problem, kInputZeroPointInput))) {
    return Unsupported("its bias or zero point is no constant");
  }
  return absl::OkStatus();
}

// Without its weights and bias.
Layer LayerOf(const RecordedNode& node, const simd::MicrokernelTable& ukernels,
              const simd::PreparedEpilogue& epilogue, Recorder& recorder) {
  const Problem& problem = node.problem;
  const Tensor zero_point = LoadIfPresent(problem, kInputZeroPointInput);
  return {.lanes = ukernels.lanes,
          .input_type = problem.input().type,
          .output_type = problem.output().type,
          .input_zero_point = simd::ZeroPointAt(zero_point.type(), zero_point.data()),
          .input = node.input(0),
          .output = node.output(0),
          .multipliers = recorder.List(epilogue.multipliers()),
          .slopes = recorder.List(epilogue.slopes()),
          .residual = node.input(kResidualInput),
          .floats = epilogue.floats(),
          .integers = epilogue.integers()};
}

// `bias` has numbers of four bytes, or none.
Ref PaddedList(absl::string_view bias, int64_t count, Recorder& recorder) {
  std::vector<uint32_t> padded(count);
  if (!bias.empty()) std::memcpy(padded.data(), bias.data(), bias.size());
  return recorder.List<uint32_t>(padded);
}

absl::string_view BytesOf(const std::vector<uint32_t>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(uint32_t)};
}

void AddOutputActivation(const RecordedNode& node, const simd::ActivationArgs& activation,
                         Recorder& recorder) {
  const int64_t count = node.problem.output().count();
  const Ref y = node.output(0);
  if (activation.kind != simd::ActivationKind::kPRelu) {
    return AddMap({.function = MapStep::Function::kActivate, .activation = activation}, {count},
                  {y, {count}}, {}, y, recorder);
  }
  const absl::Span<const float> slopes = SlopesOf(node.problem.params);
  const Dims dims = {count / std::ssize(slopes), std::ssize(slopes)};
  AddMap({.arithmetic = simd::Arithmetic::kPRelu}, dims, {y, dims},
         {recorder.List(slopes), {dims[1]}}, y, recorder);
}

// y = activation(x * transposed weights + bias), for float32.
void AddDenseLayer(const Ref& x, int64_t rows, const Tensor& weights, const Tensor& bias,
                   const Activation& activation, const Ref& y, const Target& target,
                   Recorder& recorder) {
  const int64_t columns = weights.dims()[0];
  const int64_t depth = weights.dims()[1];
  ConvolutionStep step{.shape = {.group_in = depth,
                                 .group_out = columns,
                                 .axes = {{{}, {}, {.input = rows, .output = rows}}},
                                 .output_steps = {0, 0, columns},
                                 .weights = {.column = depth, .row = {0, 0, 0, 1}}},
                       .options = {.ukernels = &simd::WidestMicrokernels(target),
                                   .working_bytes = RatesOf(target).working_bytes}};
  const simd::DirectConvolution convolution(step.shape, step.options, 1);
  WeightCache cache;
  step.layer = {.lanes = step.options.ukernels->lanes,
                .input = x,
                .weights = recorder.Packed(convolution.packing().PackConstant(weights, {}, cache)),
                .output = y,
                .bias = PaddedList(bias.bytes().view(), convolution.padded_bias_count(), recorder),
                .floats = simd::FloatEpilogueOf(activation)};
  recorder.Add(step);
}

}  // namespace

absl::Status RecordConvGemm(const RecordedNode& node, Recorder& recorder) {
  const auto& compiled = node.compiled<simd::CompiledConvGemm>();
  if (compiled.parts.empty()) return Unsupported("it multiplies by no single constant matrix");
  STROP_RETURN_IF_ERROR(CheckFixedLists(node.problem));
  const simd::DirectOptions& options = compiled.options;
  const simd::ConvGemmWork work(node.problem);
  const simd::ConvolutionShape& whole = work.parts.whole();
  const simd::Panels panels(*options.ukernels, options.gemm_type, whole.group_out);
  Layer layer = LayerOf(node, *options.ukernels, compiled.epilogue, recorder);
  const simd::ActivationArgs activation = layer.floats.activation;
  const bool activates_last = whole.group_out < simd::kFewestColumnsToActivate &&
                              activation.kind != simd::ActivationKind::kNone;
  if (activates_last) {
    layer.floats.activation = {};
    layer.slopes = {};
  }
  for (int64_t i = 0; i < work.parts.count(); ++i) {
    const simd::ConvolutionShape shape = work.parts.At(i);
    if (shape.output_pixels() == 0) continue;
    layer.weights = recorder.Packed(compiled.parts[i].weights);
    layer.bias =
        PaddedList(BytesOf(compiled.parts[i].bias), whole.groups * panels.padded, recorder);
    recorder.Add(ConvolutionStep{layer, shape, options});
  }
  if (activates_last) AddOutputActivation(node, activation, recorder);
  return absl::OkStatus();
}

absl::Status RecordDepthwise(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  STROP_RETURN_IF_ERROR(CheckFixedLists(problem));
  const auto& compiled = node.compiled<simd::CompiledDepthwise>();
  const simd::DepthwiseLoop loop = compiled.LoopFor(problem, node.target);
  Layer layer = LayerOf(node, *compiled.choice.ukernels, compiled.epilogue, recorder);
  layer.weights = recorder.Packed(compiled.weights);
  const Tensor own_bias = LoadIfPresent(problem, kBiasInput);
  layer.bias = PaddedList(compiled.bias.empty() ? own_bias.bytes().view() : BytesOf(compiled.bias),
                          CeilDivide(loop.lines.channels, layer.lanes) * layer.lanes, recorder);
  if (const int64_t repeats = loop.lines.channels / problem.input().dims[1]; repeats > 1) {
    const Ref repeated = recorder.Temporary(repeats * problem.input().byte_size());
    recorder.Add(CopyStep{layer.input,
                          repeated,
                          loop.lines.element_bytes,
                          {problem.input().count(), repeats},
                          {1, 0},
                          {repeats, 1}});
    layer.input = repeated;
  }
  recorder.Add(DepthwiseStep{layer, loop.lines, compiled.choice.type, loop.slides});
  return absl::OkStatus();
}

absl::Status RecordWinograd(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  STROP_RETURN_IF_ERROR(CheckFixedLists(problem));
  const auto& [shape, weights, epilogue] = node.compiled<simd::CompiledWinograd>();
  Layer layer = LayerOf(node, *shape.ukernels, epilogue, recorder);
  layer.weights = recorder.Packed(weights);
  layer.bias =
      PaddedList(LoadIfPresent(problem, kBiasInput).bytes().view(), shape.panels.padded, recorder);
  recorder.Add(WinogradStep{layer,
                            {problem.input().dims[0], Window::Of(problem).axes, shape.channels},
                            shape.panels.columns,
                            shape.tile,
                            recorder.Original(problem.input(kWeightsInput).constant)});
  return absl::OkStatus();
}

absl::Status RecordSqueezeExcite(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  const int64_t images = problem.input().dims[0];
  const int64_t channels = problem.input().dims[1];
  Ref x = recorder.Temporary(problem.output().byte_size());
  AddReduction(op::kReduceMean, node.input(0),
               {images, problem.input().count() / (images * channels), channels}, {1}, x, recorder);
  for (int i = 0; i < 2; ++i) {
    const Tensor weights = LoadIfPresent(problem, SqueezeExciteParams::WeightsInput(i));
    const Ref y =
        i == 1 ? node.output(0) : recorder.Temporary(sizeof(float) * images * weights.dims()[0]);
    AddDenseLayer(x, images, weights, LoadIfPresent(problem, SqueezeExciteParams::BiasInput(i)),
                  problem.params.Get<SqueezeExciteParams>().activations[i], y, node.target,
                  recorder);
    x = y;
  }
  return absl::OkStatus();
}

}  // namespace strop::replay
