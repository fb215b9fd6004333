// The steps that have weights and an epilogue.
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/replay/loader.h"
#include "kernels/simd/conv_gemm.h"
#include "kernels/simd/depthwise_loop.h"
#include "kernels/simd/winograd_convolution.h"

namespace strop::replay {
namespace {

using IntegerKind = simd::IntegerEpilogue::Kind;

int64_t OutputSize(const Layer& layer) { return static_cast<int64_t>(SizeOf(layer.output_type)); }

// The channels of each group are padded to `padded`. The output has been checked, and has `extent`
// elements.
bool CheckEpilogue(Loader& loader, const Layer& layer, int64_t groups, int64_t columns,
                   int64_t padded, int64_t extent) {
  const simd::ActivationArgs& activation = layer.floats.activation;
  const bool has_slopes = activation.kind == simd::ActivationKind::kPRelu;
  const bool scales = layer.integers.kind != IntegerKind::kAccumulator;
  const bool sums = layer.integers.kind >= IntegerKind::kRoundedSum;
  loader.Require(has_slopes == bool{layer.slopes} && scales == bool{layer.multipliers} &&
                 (layer.is_float() || sums == bool{layer.residual}));
  loader.ReadsData(layer.bias, groups * padded, 4);
  if (scales) loader.ReadsData(layer.multipliers, groups * padded, 4);
  if (has_slopes) {
    const simd::SlopeList slopes(groups, columns, padded);
    loader.Require(activation.period == slopes.period);
    loader.ReadsData(layer.slopes, slopes.length, 4);
  }
  if (layer.residual) loader.Reads(layer.residual, extent, OutputSize(layer), true);
  return loader.ok();
}

simd::Epilogue EpilogueOf(const Layer& layer, const Frame& frame) {
  simd::Epilogue epilogue{frame.At(layer.bias),
                          frame.At<float>(layer.multipliers),
                          frame.At<char>(layer.residual),
                          frame.At<char>(layer.output),
                          layer.floats,
                          &layer.integers};
  epilogue.floats.activation.slopes = frame.At<float>(layer.slopes);
  return epilogue;
}

struct BoundConvolution {
  void Run(const Frame& frame) const {
    const simd::DirectConvolution::Operands operands{
        frame.At<char>(layer.input), frame.At(layer.weights), layer.input_zero_point,
        EpilogueOf(layer, frame), frame.scratch};
    ParallelFor(convolution.tasks(), convolution.task_cost(),
                [&](Region blocks) { convolution.Run(operands, blocks); });
  }

  Layer layer;
  simd::DirectConvolution convolution;
};

// Checks all that must hold before the blocking can be worked out. Gives the output's extent.
int64_t CheckShape(Loader& loader, const ConvolutionStep& step) {
  const auto& [layer, shape, options] = step;
  const auto& [d, h, w] = shape.axes;
  const int64_t columns = Product({shape.groups, shape.group_out});
  const int64_t channels = Product({shape.groups, shape.group_in});
  const auto& steps = shape.output_steps;
  const int64_t extent =
      shape.output_start + Extent({shape.batch, d.output, h.output, w.output, columns},
                                  {shape.output_image_step, steps[0], steps[1], steps[2], 1});
  loader.Writes(layer.output, extent, OutputSize(layer));
  loader.Reads(layer.input, WindowVolume(shape.batch, shape.axes, &WindowAxis::input, channels),
               static_cast<int64_t>(SizeOf(layer.input_type)));
  const int64_t most_taps = Product({d.kernel + 1, h.kernel + 1, w.kernel + 1});
  loader.Require(
      WindowVolume(shape.batch, shape.axes, &WindowAxis::output, columns) <= extent &&
      IsWithinReach(shape.axes, channels) && most_taps <= kLargestWord &&
      WindowVolume(shape.group_in, shape.axes, &WindowAxis::kernel, columns) <= kLargestWord &&
      (!shape.plain_input || channels <= simd::kMostPlainChannels) && options.max_nr_vectors != 1 &&
      (!options.small_n || shape.groups == 1 || shape.group_out < simd::kFewestColumnsToActivate));
  return extent;
}

struct BoundDepthwise {
  void Run(const Frame& frame) const {
    ParallelFor(loop.tasks(), loop.task_cost(), [&](Region region) {
      simd::DepthwiseLine line{.weights = frame.At(layer.weights),
                               .is_unsigned = layer.input_type == DataType::kU8,
                               .padding = layer.input_zero_point,
                               .epilogue = EpilogueOf(layer, frame)};
      loop.Run(frame.At<char>(layer.input), line, region);
    });
  }

  Layer layer;
  simd::DepthwiseLoop loop;
};

struct BoundWinograd {
  void Run(const Frame& frame) const {
    const simd::WinogradConvolution::Operands operands{
        frame.At<char>(layer.input), frame.At(layer.weights), frame.At(layer.bias),
        EpilogueOf(layer, frame), frame.scratch};
    for (int64_t i = 0; i < convolution.phase_count(); ++i) {
      const simd::WinogradConvolution::Phase phase = convolution.PhaseAt(i);
      ParallelFor(phase.tasks, phase.task_cost,
                  [&](Region region) { convolution.Run(phase, operands, region); });
    }
    if (convolution.HasSpoiledTiles(frame.scratch)) {
      convolution.SumSpoiledTiles(operands, frame.At(filters));
    }
  }

  Layer layer;
  Ref filters;
  simd::WinogradConvolution convolution;
};

}  // namespace

void LoadConvolution(Loader& loader) {
  ConvolutionStep step;
  step.Describe(loader);
  auto& [layer, shape, options] = step;
  const Target& target = loader.target();
  const int64_t extent = CheckShape(loader, step);
  const simd::MicrokernelTable* ukernels = loader.TableOf(layer.lanes);
  if (!loader.ok() ||
      !loader.Require(GemmMicrokernelOf(*ukernels, options.gemm_type).max_nr_vectors > 0)) {
    return;
  }
  options.ukernels = ukernels;
  options.input_type = layer.input_type;
  options.output_type = layer.output_type;
  options.is_arm = IsArm(target);
  options.working_bytes = RatesOf(target).working_bytes;
  simd::DirectConvolution convolution(shape, options, target.threads);
  const simd::Panels panels(*ukernels, options.gemm_type, shape.group_out);
  loader.Require(convolution.Check().ok());
  loader.ReadsData(layer.weights, static_cast<int64_t>(convolution.packing().byte_size()), 1);
  if (!CheckEpilogue(loader, layer, shape.groups, panels.columns, panels.padded, extent)) return;
  convolution.Prepare();
  loader.Needs(convolution.has_microkernel() &&
               (!shape.plain_input || ukernels->interleave_floats != nullptr) &&
               (layer.is_float() || ukernels->flip_bytes != nullptr) &&
               (!options.keeps_zero_points || options.is_arm || ukernels->sum_rows != nullptr));
  loader.NeedsScratch(target.threads * convolution.stage_bytes());
  if (void* lists = loader.memory().TakeBytes(convolution.list_bytes(), alignof(int64_t))) {
    convolution.WriteLists(lists);
  }
  loader.Keep(BoundConvolution{layer, convolution});
}

void LoadDepthwise(Loader& loader) {
  DepthwiseStep step;
  step.Describe(loader);
  auto& [layer, lines, type, slides] = step;
  lines.element_bytes = static_cast<int64_t>(SizeOf(layer.input_type));
  lines.lists_padding = true;
  const int64_t channels = lines.channels;
  const int64_t extent = WindowVolume(lines.batch, lines.axes, &WindowAxis::output, channels);
  loader.Writes(layer.output, extent, OutputSize(layer));
  const simd::MicrokernelTable* ukernels = loader.TableOf(layer.lanes);
  if (!CheckLines(loader, lines, layer.input)) return;
  const simd::DepthwiseMicrokernel& microkernel = ukernels->depthwise[static_cast<size_t>(type)];
  const bool may_slide = simd::CanSlide(lines.axes, loader.target()) &&
                         (layer.is_float() || (layer.integers.kind == IntegerKind::kScaled &&
                                               channels >= simd::kFewestSlidingChannels));
  loader.Require(microkernel.channels > 0 && microkernel.channels <= channels &&
                 (slides ? may_slide : type != simd::DepthwiseType::kInt8));
  const int64_t taps = WindowVolume(1, lines.axes, &WindowAxis::kernel, 1);
  const int64_t width = simd::JoinsRows(type) && slides ? lines.axes[2].kernel : 1;
  loader.ReadsData(layer.weights,
                   static_cast<int64_t>(simd::DepthwiseWeightBytes(type, channels, taps, width)),
                   1);
  CheckEpilogue(loader, layer, 1, channels, CeilDivide(channels, layer.lanes) * layer.lanes,
                extent);
  if (!loader.Needs(microkernel.run != nullptr)) return;
  simd::DepthwiseLoop loop{&microkernel, lines, OutputSize(layer), slides};
  loop.SplitFor(loader.target());
  loader.Keep(BoundDepthwise{layer, loop});
}

void LoadWinograd(Loader& loader) {
  WinogradStep step;
  step.Describe(loader);
  const auto& [layer, lines, columns, tile, filters] = step;
  const auto& [d, h, w] = lines.axes;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  loader.Require(layer.is_float() && (tile == 2 || tile == 4) && is_plain(h) && is_plain(w) &&
                 d.input == 1 && d.output == 1 && lines.channels >= layer.lanes);
  const int64_t extent = WindowVolume(lines.batch, lines.axes, &WindowAxis::output, columns);
  loader.Writes(layer.output, extent, sizeof(float));
  loader.ReadsData(filters, Product({columns, lines.channels, 9}), sizeof(float));
  const simd::MicrokernelTable* ukernels = loader.TableOf(layer.lanes);
  if (!CheckLines(loader, lines, layer.input)) return;
  const simd::WinogradLayer shape(*ukernels, simd::GemmType::kF32, tile, lines.channels, columns);
  loader.ReadsData(layer.weights, static_cast<int64_t>(shape.weight_bytes()), 1);
  CheckEpilogue(loader, layer, 1, columns, shape.panels.padded, extent);
  if (!loader.Needs(shape.transforms->input != nullptr)) return;
  const simd::WinogradConvolution convolution(shape, lines.batch, h, w, 0, loader.target());
  loader.NeedsScratch(convolution.scratch_bytes());
  loader.Keep(BoundWinograd{layer, filters, convolution});
}

}  // namespace strop::replay
