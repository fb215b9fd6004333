// Winograd convolution, F(2x2, 3x3) and F(4x4, 3x3): 2.25 or 4 times fewer multiplications, for
// weights 1.8 or 4 times as large. Here a tile is the 2x2 or 4x4 output pixels of one transform. A
// block of tiles is transformed into points, goes through one GEMM per point, and is transformed
// back, a panel of output channels at a time.
//
// The transforms mix all the pixels of a tile. So layers whose sums must be exact are declined. A
// tile with a NaN, an infinity or an outlier is "spoiled", and is computed by direct convolution
// from the original weights.
//
// Half precision has only F(2x2, 3x3), since the larger tile would triple the rounding error. There
// a tile is spoiled if its sums overflow, which its points can make them do before direct ones
// would.
#include <algorithm>
#include <cstring>
#include <optional>

#include "kernels/common/float_conversion.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/convolution_shape.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// Each tile is a row of the GEMMs. With fewer rows than this they are bound by loading weights.
constexpr int64_t kFewestBlockTiles = 18;

// What no size changes.
struct WinogradLayer {
  WinogradLayer(const Problem& problem, int64_t tile, const MicrokernelTable& ukernels)
      : ukernels(&ukernels),
        gemm_type(problem.input().type == DataType::kF16 ? GemmType::kF16 : GemmType::kF32),
        transforms(is_half()   ? &ukernels.winograd2_f16
                   : tile == 2 ? &ukernels.winograd2
                               : &ukernels.winograd4),
        size(SizeOf(gemm_type)),
        lanes(LanesOf(ukernels, gemm_type)),
        tile(tile),
        points((tile + 2) * (tile + 2)),
        channels(problem.input().dims[1]),
        panels(ukernels, gemm_type, problem.output().dims[1]) {}

  bool is_half() const { return gemm_type == GemmType::kF16; }
  uint64_t weight_bytes() const { return size * points * channels * panels.padded; }

  // The GEMM's MR, or on x86 the commonest one.
  int64_t GemmRows(const Target& target) const {
    return !target.Has(feature::kNeon) ? 6 : panels.width > 2 * lanes ? 5 : 8;
  }

  // How many panels go through the GEMMs together, point by point. Arm's are narrow, so with many
  // channels each one alone would fetch a whole block's points from beyond the L2 cache.
  int64_t PanelsAtOnce(const Target& target) const {
    if (!IsArm(target)) return 1;
    return std::clamp<int64_t>(std::min<int64_t>(channels / 2, 16 * lanes) / panels.width, 1,
                               panels.count);
  }

  // A block's points, before and after the GEMMs, should stay in the L2 cache.
  int64_t BlockCount(int64_t tiles, const Target& target) const {
    const int64_t tile_bytes = size * points * (channels + PanelsAtOnce(target) * panels.width);
    const int64_t fitting = RatesOf(target).working_bytes / tile_bytes;
    return std::max<int64_t>(tiles / std::max(fitting, kFewestBlockTiles), 1);
  }

  // Without the memory traffic of the input and the output.
  double Seconds(int64_t tiles, const Target& target) const {
    const int64_t panel_vectors = panels.padded / lanes;
    const auto vectors = static_cast<double>(panel_vectors);
    const auto all_points = static_cast<double>(points * tiles);
    const double rate = VectorsPerSecond(*ukernels, target);
    double gemms = all_points * static_cast<double>(channels + 4) * vectors / (0.88 * rate);
    double transforming = all_points *
                          (static_cast<double>(CeilDivide(channels, lanes)) + vectors) * 5 /
                          VectorsPerSecond(WidestMicrokernels(target), target);
    double fetching =
        static_cast<double>(weight_bytes()) / RatesOf(target).streamed_bytes_per_second;
    if (IsArm(target)) {
      // These follow counts of instructions. Rows that are left over cost about one more.
      constexpr double kCallInstructions = 250;
      constexpr double kTileInstructions = 200;
      const auto blocks = static_cast<double>(BlockCount(tiles, target));
      const int64_t idle = tiles % GemmRows(target) > 1 ? 1 : 0;
      gemms =
          static_cast<double>(points) *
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

  // [panel][point][input channel][column].
  void Pack(const float* weights, std::byte* packed) const {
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

  const MicrokernelTable* ukernels;
  GemmType gemm_type;
  const WinogradMicrokernels* transforms;
  // Of an element, in bytes.
  int64_t size;
  int64_t lanes;
  int64_t tile;
  int64_t points;
  int64_t channels;
  Panels panels;
};

struct CompiledWinograd {
  WinogradLayer layer;
  Bytes weights;
  PreparedEpilogue epilogue;
};

class WinogradConvolution {
 public:
  WinogradConvolution(const CompiledWinograd& compiled, const Window& window, const Operand& output,
                      const Target& target)
      : layer_(compiled.layer),
        epilogue_(&compiled.epilogue),
        weights_(reinterpret_cast<const char*>(compiled.weights.data())),
        h_(window.axes[1]),
        w_(window.axes[2]),
        pitch_(output.pitch != 0 ? output.pitch : layer_.panels.columns),
        down_(CeilDivide(h_.output, layer_.tile)),
        across_(CeilDivide(w_.output, layer_.tile)),
        tiles_(output.dims[0] * down_ * across_),
        threads_(target.threads),
        panels_at_once_(layer_.PanelsAtOnce(target)),
        splits_tiles_(tiles_ >= threads_ * kFewestBlockTiles || layer_.panels.count < threads_) {
    const int64_t multiple = splits_tiles_ ? threads_ : 1;
    const int64_t blocks = layer_.BlockCount(tiles_, target);
    block_count_ = std::min(tiles_, CeilDivide(blocks, multiple) * multiple);
    block_tiles_ = CeilDivide(tiles_, block_count_);
    // Whole tiles of the GEMM, unless the last block's shortfall would leave a thread idle for
    // long.
    if (block_count_ > (IsArm(target) && multiple == 1 ? 1 : 4 * multiple)) {
      const int64_t rows = layer_.GemmRows(target);
      block_tiles_ = CeilDivide(block_tiles_, rows) * rows;
    }
    block_count_ = CeilDivide(tiles_, block_tiles_);
  }

  void AddPhases(Binder& binder) const {
    binder.AddScratch(fixed_bytes() + (splits_tiles_ ? threads_ : 1) * input_bytes() +
                      threads_ * output_bytes());
    binder.AddPhase<&WinogradConvolution::SetUp>(this);
    const int64_t tile_values = layer_.points * layer_.channels;
    const int64_t lanes = layer_.lanes;
    if (splits_tiles_) {
      binder.AddPhase<&WinogradConvolution::RunBlocks>(
          this, block_count_, block_tiles_ * tile_values * layer_.panels.padded / lanes);
    } else {
      for (int64_t index = 0; index < block_count_; ++index) {
        const Block* block = binder.Keep(BlockAt(index, 0));
        binder.AddPhase<&Block::Transform>(block, block->tiles, 8 * tile_values / lanes);
        binder.AddPhase<&Block::Multiply>(block, layer_.panels.count,
                                          block->tiles * tile_values * layer_.panels.width / lanes);
      }
    }
    binder.AddPhase<&WinogradConvolution::SumSpoiledTiles>(this);
  }

 private:
  struct Block {
    void Transform(const KernelCall& call, Region region) const {
      convolution->TransformTiles(call, *this, region);
    }
    void Multiply(const KernelCall& call, Region region) const {
      convolution->MultiplyPanels(call, *this, region);
    }

    const WinogradConvolution* convolution;
    int64_t first;
    int64_t tiles;
    // Of its transformed tiles, in scratch memory.
    uint64_t offset;
  };

  // `worker` is the one whose memory holds the transformed tiles.
  Block BlockAt(int64_t index, int worker) const {
    const int64_t first = index * block_tiles_;
    return {this, first, std::min(block_tiles_, tiles_ - first),
            fixed_bytes() + threads_ * output_bytes() + worker * input_bytes()};
  }

  void SetUp(const KernelCall& call, Region /*whole*/) const {
    std::memset(call.scratch, 0, fixed_bytes());
    if (const std::byte* bias = call.In(kBiasInput)) {
      std::byte* floats = call.scratch + 4 * layer_.channels;
      if (layer_.is_half()) {
        ConvertFloats(DataType::kF16, bias, DataType::kF32, floats, layer_.panels.columns);
      } else {
        std::memcpy(floats, bias, 4 * layer_.panels.columns);
      }
    }
  }

  // The start of scratch memory holds a pixel of zeros for padding, the padded bias as floats, and
  // the flags of SpoiledTiles.
  uint64_t fixed_bytes() const {
    return AlignUp(4 * (layer_.channels + layer_.panels.padded) + tiles_);
  }
  // A flag for each tile: 1 if it must be computed by direct convolution.
  uint8_t* SpoiledTiles(const KernelCall& call) const {
    return reinterpret_cast<uint8_t*>(call.scratch) + 4 * (layer_.channels + layer_.panels.padded);
  }
  // From one point's matrix to the next, in bytes. An odd number of cache lines keeps the points
  // of a tile from competing for one set of the cache.
  int64_t PointStep(int64_t columns) const {
    return (CeilDivide(layer_.size * block_tiles_ * columns, 64) | 1) * 64;
  }
  uint64_t input_bytes() const { return layer_.points * PointStep(layer_.channels); }
  uint64_t output_bytes() const {
    return layer_.points * PointStep(panels_at_once_ * layer_.panels.width);
  }

  struct Place {
    int64_t image, y, x;
  };

  Place PlaceOf(int64_t tile) const {
    return {tile / (down_ * across_), tile / across_ % down_ * layer_.tile,
            tile % across_ * layer_.tile};
  }

  // Without their points.
  WinogradTiles TilesAt(const KernelCall& call, int64_t first, int64_t count) const {
    const Place place = PlaceOf(first);
    return {.image = static_cast<intptr_t>(place.image),
            .y = static_cast<intptr_t>(place.y),
            .x = static_cast<intptr_t>(place.x),
            .count = static_cast<intptr_t>(count),
            .height = static_cast<intptr_t>(h_.output),
            .width = static_cast<intptr_t>(w_.output),
            .spoiled = SpoiledTiles(call) + first};
  }

  Epilogue EpilogueAt(const KernelCall& call, int64_t pixel, int64_t column) const {
    Epilogue epilogue = epilogue_->For(call);
    epilogue.bias = call.scratch + 4 * layer_.channels;
    return Shifted(epilogue, layer_.size * (pixel * pitch_ + column), column);
  }

  // For `columns` padded columns from `first` on, which are whole panels.
  void MultiplyPoints(const char* inputs, const WinogradTiles& tiles, int64_t first,
                      int64_t columns) const {
    // In bytes: the weights of one column at one point, and of a whole panel at all of them.
    const int64_t depth = layer_.size * layer_.channels;
    const int64_t width = layer_.panels.width;
    const int64_t panel_step = layer_.points * depth * width;
    const int64_t input_step = PointStep(layer_.channels);
    const auto run = GemmMicrokernelOf(*layer_.ukernels, layer_.gemm_type).run;
    GemmBlock gemm = DenseGemmBlock(nullptr, 0, tiles.count, layer_.channels, 0);
    gemm.input = inputs;
    gemm.input_steps.step = depth;
    gemm.output_steps.step = tiles.tile_step;
    const char* const start = weights_ + first * layer_.points * depth;
    const char* const end = start + columns * layer_.points * depth;
    gemm.next_weights = start;
    for (int64_t point = 0; point < layer_.points; ++point, gemm.input += input_step) {
      gemm.epilogue.output = tiles.points + point * tiles.point_step;
      const char* panel = start;
      for (int64_t left = columns; left > 0; left -= width) {
        gemm.columns = left < width ? left : width;
        gemm.weights = gemm.next_weights;
        gemm.next_bytes = depth * gemm.columns;
        if (left > width) {
          panel += panel_step;
          gemm.next_weights = panel + point * depth * (left < 2 * width ? left - width : width);
        } else if (point + 1 < layer_.points) {
          gemm.next_weights = start + (point + 1) * depth * (columns < width ? columns : width);
        } else {
          gemm.next_weights = first + columns < layer_.panels.padded ? end : weights_;
        }
        run(gemm);
        gemm.epilogue.output += layer_.size * width;
      }
    }
  }

  void TransformTiles(const KernelCall& call, const Block& block, Region region) const {
    WinogradTiles tiles = TilesAt(call, block.first + region.begin, region.end - region.begin);
    tiles.tile_step = static_cast<intptr_t>(layer_.size * layer_.channels);
    tiles.point_step = static_cast<intptr_t>(PointStep(layer_.channels));
    tiles.points =
        reinterpret_cast<char*>(call.scratch) + block.offset + region.begin * tiles.tile_step;
    layer_.transforms->input(tiles, {.pixels = call.In<char>(),
                                     .zeros = reinterpret_cast<const char*>(call.scratch),
                                     .height = static_cast<intptr_t>(h_.input),
                                     .width = static_cast<intptr_t>(w_.input),
                                     .channels = static_cast<intptr_t>(layer_.channels),
                                     .pad_top = static_cast<intptr_t>(h_.pad_begin),
                                     .pad_left = static_cast<intptr_t>(w_.pad_begin)});
  }

  void MultiplyPanels(const KernelCall& call, const Block& block, Region region) const {
    auto* scratch = reinterpret_cast<char*>(call.scratch);
    const Panels& panels = layer_.panels;
    WinogradTiles tiles = TilesAt(call, block.first, block.tiles);
    tiles.points = scratch + fixed_bytes() + region.worker * output_bytes();
    tiles.point_step = static_cast<intptr_t>(PointStep(panels_at_once_ * panels.width));
    for (int64_t panel = region.begin; panel < region.end; panel += panels_at_once_) {
      const int64_t first = panels.First(panel);
      const int64_t end = panels.First(std::min(panel + panels_at_once_, region.end));
      const int64_t padded = std::min(end, panels.padded) - first;
      tiles.tile_step = static_cast<intptr_t>(layer_.size * padded);
      MultiplyPoints(scratch + block.offset, tiles, first, padded);
      layer_.transforms->output(tiles, static_cast<intptr_t>(std::min(end, panels.columns) - first),
                                static_cast<intptr_t>(layer_.size * pitch_),
                                EpilogueAt(call, 0, first));
    }
  }

  void RunBlocks(const KernelCall& call, Region region) const {
    for (int64_t index = region.begin; index < region.end; ++index) {
      const Block block = BlockAt(index, region.worker);
      TransformTiles(call, block, {0, block.tiles, region.worker});
      MultiplyPanels(call, block, {0, layer_.panels.count, region.worker});
    }
  }

  // im2col for one output pixel, in the order of a filter: [channel][tap].
  template <typename Element>
  void GatherWindow(const KernelCall& call, Place place, Element* window) const {
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t y = h_.Tap(place.y, tap / 3);
      const int64_t x = w_.Tap(place.x, tap % 3);
      const bool is_inside = y >= 0 && y < h_.input && x >= 0 && x < w_.input;
      const Element* pixel =
          is_inside
              ? call.In<Element>() + ((place.image * h_.input + y) * w_.input + x) * layer_.channels
              : reinterpret_cast<const Element*>(call.scratch);
      for (int64_t channel = 0; channel < layer_.channels; ++channel) {
        window[9 * channel + tap] = pixel[channel];
      }
    }
  }

  // This is rare, so the original weights are not kept loaded, and loading them may allocate.
  void SumSpoiledTiles(const KernelCall& call, Region /*whole*/) const {
    if (std::memchr(SpoiledTiles(call), 1, tiles_) == nullptr) return;
    const Tensor filters = call.input(kWeightsInput).constant.Load();
    void* window = call.scratch + fixed_bytes() + threads_ * output_bytes();
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      if (SpoiledTiles(call)[tile] == 0) continue;
      const Place corner = PlaceOf(tile);
      for (int64_t y = corner.y; y < std::min(corner.y + layer_.tile, h_.output); ++y) {
        for (int64_t x = corner.x; x < std::min(corner.x + layer_.tile, w_.output); ++x) {
          if (layer_.is_half()) {
            GatherWindow(call, {corner.image, y, x}, static_cast<uint16_t*>(window));
          } else {
            GatherWindow(call, {corner.image, y, x}, static_cast<float*>(window));
          }
          layer_.transforms->direct(
              window, filters.data(), 9 * layer_.channels, layer_.panels.columns,
              EpilogueAt(call, (corner.image * h_.output + y) * w_.output + x, 0));
        }
      }
    }
  }

  WinogradLayer layer_;
  const PreparedEpilogue* epilogue_;
  const char* weights_;
  WindowAxis h_;
  WindowAxis w_;
  int64_t pitch_;
  int64_t down_;
  int64_t across_;
  int64_t tiles_;
  int threads_;
  int64_t panels_at_once_;
  bool splits_tiles_;
  int64_t block_tiles_ = 1;
  int64_t block_count_ = 1;
};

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
    const WinogradLayer layer(problem, tile, ukernels);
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

absl::Status BindWinograd(const Problem& problem, Binder& binder) {
  const auto* convolution = binder.New<WinogradConvolution>(
      binder.compiled<CompiledWinograd>(), Window::Of(problem), problem.output(), binder.target());
  convolution->AddPhases(binder);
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
