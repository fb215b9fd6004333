// The Winograd kernels: when they pay, and how their weights are packed.
#include "kernels/simd/winograd.h"

#include <algorithm>
#include <optional>

#include "kernels/common/float_conversion.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/simd/convolution_shape.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// With `is_nominal`, for typical sizes of the dynamic axes.
int64_t TileCount(const Operand& output, int64_t tile, bool is_nominal) {
  const auto size = [&](int64_t axis, int64_t nominal) {
    return is_nominal && output.IsDynamic(axis) ? nominal : output.dims[axis];
  };
  return size(0, 1) * CeilDivide(size(2, NominalSize(2)), tile) *
         CeilDivide(size(3, NominalSize(2)), tile);
}

absl::StatusOr<WinogradLayer> ChooseLayer(const Problem& problem, int64_t tile,
                                          const Target& target) {
  const Window window = Window::Of(problem);
  if (window.Get(&WindowAxis::kernel) != Dims{3, 3} || window.Volume(&WindowAxis::stride) != 1 ||
      window.Volume(&WindowAxis::dilation) != 1 || problem.params.Get<ConvGeometry>().group != 1) {
    return Unsupported("it is not a plain 3x3 convolution");
  }
  const int64_t tiles = TileCount(problem.output(), tile, /*is_nominal=*/true);
  std::optional<WinogradLayer> best;
  for (const MicrokernelTable& ukernels : MicrokernelTables(target)) {
    const WinogradLayer layer(
        ukernels, problem.input().type == DataType::kF16 ? GemmType::kF16 : GemmType::kF32, tile,
        problem.input().dims[1], problem.output().dims[1]);
    if (layer.lanes > layer.channels) continue;
    if (!best || layer.Seconds(tiles, target) < best->Seconds(tiles, target)) best = layer;
  }
  if (!best) return Unsupported("there are too few channels");
  return *best;
}

absl::StatusOr<double> EstimateWinograd(const Problem& problem, int64_t tile,
                                        const Target& target) {
  STROP_ASSIGN_OR_RETURN(const WinogradLayer layer, ChooseLayer(problem, tile, target));
  STROP_RETURN_IF_ERROR(CheckWinogradMayRound(problem));
  return layer.Seconds(TileCount(problem.output(), tile, /*is_nominal=*/false), target) +
         MemorySeconds(
             static_cast<double>(problem.input().byte_size() + problem.output().byte_size()),
             target);
}

absl::StatusOr<CompiledKernel> CompileWinograd(const Problem& problem, int64_t tile,
                                               const Target& target, WeightCache& cache) {
  STROP_ASSIGN_OR_RETURN(const WinogradLayer layer, ChooseLayer(problem, tile, target));
  Bytes weights =
      cache.Pack(problem.input(kWeightsInput).constant,
                 absl::StrCat(layer.is_half() ? "f16 winograd " : "winograd ", tile, " ",
                              layer.panels.width, " ", layer.panels.padded),
                 layer.weight_bytes(), [&](const Tensor& source, std::byte* packed) {
                   const Tensor floats =
                       layer.is_half() ? ConvertedFloats(source, DataType::kF32).Load() : source;
                   layer.Pack(floats.data<float>(), packed);
                 });
  return CompiledKernel{
      .data = std::make_shared<CompiledWinograd>(CompiledWinograd{
          layer, std::move(weights),
          PreparedEpilogue(problem, 1, layer.panels.columns, layer.panels.padded)}),
      .packed_inputs = 1 << kWeightsInput,
      .detail = layer.ukernels->name};
}

struct BoundWinograd {
  WinogradConvolution::Operands OperandsOf(const KernelCall& call) const {
    return {call.In<char>(), compiled->weights.data(), call.In(kBiasInput),
            compiled->epilogue.For(call), call.scratch};
  }

  // This is rare, so the original weights are not kept loaded, and loading them may allocate.
  void SumSpoiledTiles(const KernelCall& call, Region /*whole*/) const {
    if (!convolution.HasSpoiledTiles(call.scratch)) return;
    convolution.SumSpoiledTiles(OperandsOf(call), call.input(kWeightsInput).constant.Load().data());
  }

  const CompiledWinograd* compiled;
  WinogradConvolution convolution;
};

struct WinogradPhase {
  void Run(const KernelCall& call, Region region) const {
    bound->convolution.Run(phase, bound->OperandsOf(call), region);
  }

  const BoundWinograd* bound;
  WinogradConvolution::Phase phase;
};

absl::Status BindWinograd(const Problem& problem, Binder& binder) {
  const auto& compiled = binder.compiled<CompiledWinograd>();
  const Window window = Window::Of(problem);
  const Operand& output = problem.output();
  const BoundWinograd* bound = binder.Keep(
      BoundWinograd{&compiled, WinogradConvolution(compiled.layer, output.dims[0], window.axes[1],
                                                   window.axes[2], output.pitch, binder.target())});
  const WinogradConvolution& convolution = bound->convolution;
  binder.AddScratch(convolution.scratch_bytes());
  for (int64_t i = 0; i < convolution.phase_count(); ++i) {
    const WinogradConvolution::Phase phase = convolution.PhaseAt(i);
    binder.AddPhase<&WinogradPhase::Run>(binder.Keep(WinogradPhase{bound, phase}), phase.tasks,
                                         phase.task_cost);
  }
  binder.AddPhase<&BoundWinograd::SumSpoiledTiles>(bound);
  return absl::OkStatus();
}

template <int64_t kTile>
KernelDef WinogradKernel(absl::string_view variant) {
  const auto estimate = [](const Problem& problem, const Target& target) {
    return EstimateWinograd(problem, kTile, target);
  };
  const auto compile = [](const Problem& problem, const Target& target, WeightCache& cache) {
    return CompileWinograd(problem, kTile, target, cache);
  };
  return {.op = op::kConv,
          .variant = variant,
          .types = {DataType::kF32},
          .layouts = {.plain = false, .channels_last = true},
          .estimate = estimate,
          .compile = compile,
          .bind = BindWinograd,
          .in_place_input = kResidualInput,
          .band_multiple = kTile,
          // A residual is read at the output's offsets.
          .takes_output_pitch = [](const Problem& problem) {
            return !problem.has_input(kResidualInput);
          }};
}

}  // namespace

double WinogradLayer::Seconds(int64_t tiles, const Target& target) const {
  const int64_t panel_vectors = panels.padded / lanes;
  const auto vectors = static_cast<double>(panel_vectors);
  const auto all_points = static_cast<double>(points * tiles);
  const double rate = VectorsPerSecond(*ukernels, target);
  double gemms = all_points * static_cast<double>(channels + 4) * vectors / (0.88 * rate);
  double transforming = all_points * (static_cast<double>(CeilDivide(channels, lanes)) + vectors) *
                        5 / VectorsPerSecond(WidestMicrokernels(target), target);
  double fetching = static_cast<double>(weight_bytes()) / RatesOf(target).streamed_bytes_per_second;
  if (IsArm(target)) {
    // These follow counts of instructions. Rows that are left over cost about one more.
    constexpr double kCallInstructions = 250;
    constexpr double kTileInstructions = 200;
    const auto blocks = static_cast<double>(BlockCount(tiles, target));
    const int64_t idle = tiles % GemmRows(target) > 1 ? 1 : 0;
    gemms = static_cast<double>(points) *
            (static_cast<double>((tiles + idle) * (channels + 2)) * vectors / (0.95 * rate) +
             ScalarSeconds(kCallInstructions * blocks * static_cast<double>(panels.count), target));
    transforming = transforming * (tile == 2 ? 1.1 : 1.5) +
                   ScalarSeconds(kTileInstructions * static_cast<double>(tiles), target);
    // The caches are small, so each block fetches the weights again.
    if (static_cast<int64_t>(weight_bytes()) > RatesOf(target).working_bytes) fetching *= blocks;
  }
  // The weights stream from main memory, and that mostly overlaps with the GEMMs.
  return std::max(gemms, fetching) + 0.25 * std::min(gemms, fetching) + transforming;
}

void WinogradLayer::Pack(const float* weights, std::byte* packed) const {
  constexpr int64_t kChannelsAtOnce = 8;
  constexpr int64_t kMostValues = kChannelsAtOnce * 64;
  const auto transform = (tile == 2 ? ukernels->winograd2 : ukernels->winograd4).weights;
  ParallelFor(panels.count, points * channels * panels.width, [&](Region region) {
    for (int64_t panel = region.begin; panel < region.end; ++panel) {
      const int64_t width = panels.PaddedColumns(panel);
      const int64_t first = panels.First(panel);
      alignas(kAlignment) std::array<float, 9 * kMostValues> taps{};
      for (int64_t channel = 0; channel < channels; channel += kChannelsAtOnce) {
        const int64_t count = std::min(kChannelsAtOnce, channels - channel);
        CopyStrided(4, {9, count, panels.Columns(panel)},
                    weights + 9 * (first * channels + channel), {1, 9, 9 * channels}, taps.data(),
                    {count * width, width, 1});
        std::byte* first_point = packed + size * (first * points * channels + channel * width);
        if (!is_half()) {
          transform(taps.data(), count * width, reinterpret_cast<float*>(first_point),
                    channels * width);
          continue;
        }
        std::array<float, 16 * kMostValues> exact;
        transform(taps.data(), count * width, exact.data(), kMostValues);
        for (int64_t point = 0; point < points; ++point) {
          ConvertFloats(DataType::kF32, &exact[point * kMostValues], DataType::kF16,
                        first_point + size * point * channels * width, count * width);
        }
      }
    }
  });
}

void AddWinogradKernels(KernelList& kernels) {
  kernels.push_back(WinogradKernel<2>("winograd2"));
  kernels.push_back(WinogradKernel<4>("winograd4"));
}

void AddHalfWinogradKernel(KernelList& kernels) {
  KernelDef& kernel = kernels.emplace_back(WinogradKernel<2>("winograd2_f16"));
  kernel.types = {DataType::kF16};
  kernel.features = feature::kNeonFp16;
  // A tile that overflows is stored, and then needs its residual again.
  kernel.in_place_input = -1;
}

}  // namespace strop::simd
