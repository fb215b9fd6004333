// Winograd convolution, F(2x2, 3x3) and F(4x4, 3x3): 2.25 or 4 times fewer multiplications, for
// weights 1.8 or 4 times as large. Here a tile is the 2x2 or 4x4 output pixels of one transform. A
// block of tiles is transformed into points, goes through one GEMM per point, and is transformed
// back, a panel of output channels at a time.
//
// The transforms mix all the pixels of a tile. So layers whose sums must be exact are declined. A
// tile with a NaN, an infinity or an outlier is "spoiled", and is computed by direct convolution
// from the original weights.
#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// A block's points, before and after the GEMMs, should stay in the L2 cache.
constexpr int64_t kWinogradBlockBytes = 384 << 10;
// Each tile is a row of the GEMMs. With fewer rows than this they are bound by loading weights.
constexpr int64_t kFewestBlockTiles = 18;
constexpr int64_t kTileMultiple = 6;

class WinogradConvolution {
 public:
  WinogradConvolution(const Problem& problem, int64_t tile, const MicrokernelTable& ukernels,
                      int threads)
      : ukernels_(ukernels),
        transforms_(tile == 2 ? ukernels.winograd2 : ukernels.winograd4),
        tile_(tile),
        points_((tile + 2) * (tile + 2)),
        h_(Window::Of(problem).axes[1]),
        w_(Window::Of(problem).axes[2]),
        channels_(problem.input().dims[1]),
        panels_(ukernels, GemmType::kF32, problem.output().dims[1]),
        down_(CeilDivide(h_.output, tile)),
        across_(CeilDivide(w_.output, tile)),
        tiles_(problem.input().dims[0] * down_ * across_),
        threads_(threads),
        splits_tiles_(tiles_ >= threads * kFewestBlockTiles || panels_.count < threads) {
    const int64_t fitting = kWinogradBlockBytes / (4 * points_ * (channels_ + panels_.width));
    const int64_t multiple = splits_tiles_ ? threads : 1;
    const int64_t blocks = std::max<int64_t>(tiles_ / std::max(fitting, kFewestBlockTiles), 1);
    block_count_ = std::min(tiles_, CeilDivide(blocks, multiple) * multiple);
    block_tiles_ = CeilDivide(tiles_, block_count_);
    if (block_count_ > 4 * multiple) {
      block_tiles_ = CeilDivide(block_tiles_, kTileMultiple) * kTileMultiple;
    }
    block_count_ = CeilDivide(tiles_, block_tiles_);
  }

  const char* isa_name() const { return ukernels_.name; }
  uint64_t weight_bytes() const { return 4 * points_ * channels_ * panels_.padded; }
  uint64_t scratch_bytes() const {
    return fixed_bytes() + (splits_tiles_ ? threads_ : 1) * input_bytes() +
           threads_ * output_bytes();
  }

  double Seconds(const Problem& problem) const {
    const auto vectors = static_cast<double>(panels_.padded) / ukernels_.lanes;
    const auto points = static_cast<double>(points_ * tiles_);
    const double rate = VectorsPerSecond(ukernels_);
    const double gemms = points * static_cast<double>(channels_ + 4) * vectors / (0.88 * rate);
    const double transforms =
        points * (static_cast<double>(CeilDivide(channels_, ukernels_.lanes)) + vectors) * 5 /
        VectorsPerSecond(WidestMicrokernels());
    // The weights stream from main memory, at about half the rate of MemorySeconds, and that mostly
    // overlaps with the GEMMs.
    const double fetching = 2 * MemorySeconds(static_cast<double>(weight_bytes()));
    return std::max(gemms, fetching) + 0.25 * std::min(gemms, fetching) + transforms +
           MemorySeconds(
               static_cast<double>(problem.input().byte_size() + problem.output().byte_size()));
  }

  void Prepare(const Problem& problem, WeightCache& cache) {
    epilogue_ = FloatEpilogueOf(problem.params.Get<Activation>());
    weights_ = cache.Pack(problem.input(kWeightsInput).constant,
                          absl::StrCat("winograd ", tile_, " ", panels_.width, " ", panels_.padded),
                          weight_bytes(), [&](const Tensor& weights, std::byte* packed) {
                            Pack(weights.data<float>(), reinterpret_cast<float*>(packed));
                          });
  }

  void Run(const KernelCall& call) const {
    std::memset(call.scratch, 0, fixed_bytes());
    if (const std::byte* bias = call.In(kBiasInput)) {
      std::memcpy(call.scratch + 4 * channels_, bias, 4 * panels_.columns);
    }
    const int64_t cost = block_tiles_ * points_ * channels_ * panels_.padded / ukernels_.lanes;
    if (splits_tiles_) {
      ParallelFor(block_count_, cost, [&](Share share) {
        for (int64_t block = share.begin; block < share.end; ++block)
          RunBlock(call, block, share.worker);
      });
    } else {
      for (int64_t block = 0; block < block_count_; ++block) RunBlock(call, block, 0);
    }
    if (std::memchr(SpoiledTiles(call), 1, tiles_) != nullptr) SumSpoiledTiles(call);
  }

 private:
  // The start of scratch memory holds a pixel of zeros for padding, the padded bias, and the flags
  // of SpoiledTiles.
  uint64_t fixed_bytes() const { return AlignUp(4 * (channels_ + panels_.padded) + tiles_); }
  // A flag for each tile: 1 if it must be computed by direct convolution.
  uint8_t* SpoiledTiles(const KernelCall& call) const {
    return reinterpret_cast<uint8_t*>(call.scratch) + 4 * (channels_ + panels_.padded);
  }
  // From one point's matrix to the next, in floats. An odd number of cache lines keeps the points
  // of a tile from competing for one set of the cache.
  int64_t PointStep(int64_t columns) const {
    return (CeilDivide(block_tiles_ * columns, 16) | 1) * 16;
  }
  uint64_t input_bytes() const { return 4 * points_ * PointStep(channels_); }
  uint64_t output_bytes() const { return 4 * points_ * PointStep(panels_.width); }

  // [panel][point][input channel][column].
  void Pack(const float* weights, float* packed) const {
    constexpr int64_t kChannelsAtOnce = 8;
    constexpr int64_t kMostColumns = 64;
    ParallelFor(panels_.count, points_ * channels_ * panels_.width, [&](Share share) {
      for (int64_t panel = share.begin; panel < share.end; ++panel) {
        const int64_t width = panels_.PaddedColumns(panel);
        const int64_t first = panels_.First(panel);
        alignas(kAlignment) std::array<float, 9 * kChannelsAtOnce * kMostColumns> taps{};
        for (int64_t channel = 0; channel < channels_; channel += kChannelsAtOnce) {
          const int64_t count = std::min(kChannelsAtOnce, channels_ - channel);
          CopyStrided(4, {9, count, panels_.Columns(panel)},
                      weights + 9 * (first * channels_ + channel), {1, 9, 9 * channels_},
                      taps.data(), {count * width, width, 1});
          transforms_.weights(taps.data(), count * width,
                              packed + first * points_ * channels_ + channel * width,
                              channels_ * width);
        }
      }
    });
  }

  struct Place {
    int64_t image, y, x;
  };

  Place PlaceOf(int64_t tile) const {
    return {tile / (down_ * across_), tile / across_ % down_ * tile_, tile % across_ * tile_};
  }

  void Step(Place& place) const {
    place.x += tile_;
    if (place.x < w_.output) return;
    place.x = 0;
    place.y += tile_;
    if (place.y >= h_.output) place = {place.image + 1, 0, 0};
  }

  Epilogue EpilogueAt(const KernelCall& call, Place place, int64_t column) const {
    const int64_t pixel = (place.image * h_.output + place.y) * w_.output + place.x;
    return Shifted({.bias = call.scratch + 4 * channels_,
                    .residual = call.In<char>(kResidualInput),
                    .output = call.Out<char>(),
                    .floats = epilogue_},
                   4 * (pixel * panels_.columns + column), column);
  }

  bool TransformTile(const KernelCall& call, Place place, float* points) const {
    std::array<const float*, 36> pixels;
    const float** next = pixels.data();
    const auto* zeros = reinterpret_cast<const float*>(call.scratch);
    for (int64_t y = h_.Tap(place.y, 0), end_y = y + tile_ + 2; y < end_y; ++y) {
      const int64_t line = (place.image * h_.input + y) * w_.input;
      const int64_t width = y >= 0 && y < h_.input ? w_.input : 0;
      for (int64_t x = w_.Tap(place.x, 0), end_x = x + tile_ + 2; x < end_x; ++x) {
        *next++ = x >= 0 && x < width ? call.In<float>() + (line + x) * channels_ : zeros;
      }
    }
    return transforms_.input(pixels.data(), channels_, points, PointStep(channels_)) ||
           !HasOutlier(pixels.data(), place);
  }

  // Whether the tile has a number that is not finite, or is over 1024 times all those in one of its
  // 3x3 windows. That window's result would be lost in the large number's rounding error.
  // Magnitudes are compared by their bits, as integers.
  bool HasOutlier(const float* const* pixels, Place place) const {
    constexpr int32_t kFactorOf1024 = 10 << 23;
    // The transforms could overflow from here on.
    constexpr auto kTooLarge = std::bit_cast<int32_t>(0x1p64F);
    const int64_t side = tile_ + 2;
    std::array<int32_t, 36> sizes{};
    for (int64_t i = 0; i < points_; ++i) {
      int32_t size = 0;
      for (int64_t channel = 0; channel < channels_; ++channel) {
        size = std::max(size, std::bit_cast<int32_t>(pixels[i][channel]) & INT32_MAX);
      }
      sizes[i] = size;
    }
    const int32_t largest = std::ranges::max(sizes);
    for (int64_t y = 0; y < std::min(tile_, h_.output - place.y); ++y) {
      for (int64_t x = 0; x < std::min(tile_, w_.output - place.x); ++x) {
        int32_t own = 0;
        for (int64_t tap = 0; tap < 9; ++tap) {
          own = std::max(own, sizes[(y + tap / 3) * side + x + tap % 3]);
        }
        if (largest - own > kFactorOf1024) return true;
      }
    }
    return largest >= kTooLarge;
  }

  void MultiplyPoints(const float* inputs, int64_t tiles, int64_t panel, float* outputs) const {
    const int64_t width = panels_.PaddedColumns(panel);
    const int64_t point_bytes = 4 * channels_ * width;
    const auto* packed = reinterpret_cast<const char*>(weights_.data());
    GemmBlock gemm = DenseGemmBlock(inputs, channels_, tiles, channels_, width);
    gemm.weights = packed + 4 * panels_.First(panel) * points_ * channels_;
    gemm.columns = width;
    gemm.next_bytes = point_bytes;
    gemm.epilogue.output = reinterpret_cast<char*>(outputs);
    for (int64_t point = 0; point < points_; ++point) {
      const char* next = gemm.weights + point_bytes;
      gemm.next_weights = next == packed + weight_bytes() ? packed : next;
      ukernels_.gemm_f32.run(gemm);
      gemm.weights = next;
      gemm.input += 4 * PointStep(channels_);
      gemm.epilogue.output += 4 * PointStep(panels_.width);
    }
  }

  // If blocks already run in parallel, the ParallelFor calls in here stay on the calling thread.
  void RunBlock(const KernelCall& call, int64_t block, int worker) const {
    const int64_t first = block * block_tiles_;
    const int64_t tiles = std::min(block_tiles_, tiles_ - first);
    std::byte* scratch = call.scratch + fixed_bytes();
    auto* inputs =
        reinterpret_cast<float*>(scratch + threads_ * output_bytes() + worker * input_bytes());
    uint8_t* spoiled = SpoiledTiles(call) + first;
    ParallelFor(tiles, 8 * points_ * channels_ / ukernels_.lanes, [&](Share share) {
      Place place = PlaceOf(first + share.begin);
      for (int64_t i = share.begin; i < share.end; ++i, Step(place)) {
        if (!TransformTile(call, place, inputs + i * channels_)) spoiled[i] = 1;
      }
    });

    const RowSteps steps{4 * panels_.columns, 4 * panels_.columns * w_.output};
    ParallelFor(panels_.count, tiles * points_ * channels_ * panels_.width / ukernels_.lanes,
                [&](Share share) {
                  auto* outputs =
                      reinterpret_cast<float*>(scratch + (worker + share.worker) * output_bytes());
                  for (int64_t panel = share.begin; panel < share.end; ++panel) {
                    MultiplyPoints(inputs, tiles, panel, outputs);
                    Place place = PlaceOf(first);
                    for (int64_t i = 0; i < tiles; ++i, Step(place)) {
                      if (spoiled[i] != 0) continue;
                      transforms_.output(outputs + i * panels_.PaddedColumns(panel),
                                         PointStep(panels_.width), panels_.Columns(panel),
                                         std::min(tile_, h_.output - place.y),
                                         std::min(tile_, w_.output - place.x), steps,
                                         EpilogueAt(call, place, panels_.First(panel)));
                    }
                  }
                });
  }

  // im2col for one output pixel, in the order of a filter: [channel][tap].
  void GatherWindow(const KernelCall& call, Place place, float* window) const {
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t y = h_.Tap(place.y, tap / 3);
      const int64_t x = w_.Tap(place.x, tap % 3);
      const bool is_inside = y >= 0 && y < h_.input && x >= 0 && x < w_.input;
      const float* pixel =
          is_inside ? call.In<float>() + ((place.image * h_.input + y) * w_.input + x) * channels_
                    : reinterpret_cast<const float*>(call.scratch);
      for (int64_t channel = 0; channel < channels_; ++channel) {
        window[9 * channel + tap] = pixel[channel];
      }
    }
  }

  // This is rare, so the original weights are not kept loaded, and loading them may allocate.
  void SumSpoiledTiles(const KernelCall& call) const {
    const Tensor filters = call.input(kWeightsInput).constant.Load();
    auto* window =
        reinterpret_cast<float*>(call.scratch + fixed_bytes() + threads_ * output_bytes());
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      if (SpoiledTiles(call)[tile] == 0) continue;
      const Place corner = PlaceOf(tile);
      for (int64_t y = corner.y; y < std::min(corner.y + tile_, h_.output); ++y) {
        for (int64_t x = corner.x; x < std::min(corner.x + tile_, w_.output); ++x) {
          GatherWindow(call, {corner.image, y, x}, window);
          transforms_.direct(window, filters.data<float>(), 9 * channels_, panels_.columns,
                             EpilogueAt(call, {corner.image, y, x}, 0));
        }
      }
    }
  }

  const MicrokernelTable& ukernels_;
  const WinogradMicrokernels& transforms_;
  int64_t tile_;
  int64_t points_;
  WindowAxis h_;
  WindowAxis w_;
  int64_t channels_;
  Panels panels_;
  int64_t down_;
  int64_t across_;
  int64_t tiles_;
  int threads_;
  bool splits_tiles_;
  int64_t block_tiles_ = 1;
  int64_t block_count_ = 1;
  FloatEpilogue epilogue_{};
  Bytes weights_;
};

absl::StatusOr<const MicrokernelTable*> WinogradTable(const Problem& problem, int64_t tile) {
  const Window window = Window::Of(problem);
  if (window.Get(&WindowAxis::kernel) != Dims{3, 3} || window.Volume(&WindowAxis::stride) != 1 ||
      window.Volume(&WindowAxis::dilation) != 1 || problem.params.Get<ConvGeometry>().group != 1) {
    return Unsupported("it is not a plain 3x3 convolution");
  }
  if (!problem.input(kWeightsInput).constant) return Unsupported("the weights are not a constant");
  const MicrokernelTable* best = nullptr;
  const auto seconds = [&](const MicrokernelTable& ukernels) {
    return WinogradConvolution(problem, tile, ukernels, 1).Seconds(problem);
  };
  for (const MicrokernelTable& ukernels : MicrokernelTables()) {
    if (ukernels.lanes > problem.input().dims[1]) continue;
    if (best == nullptr || seconds(ukernels) < seconds(*best)) best = &ukernels;
  }
  if (best == nullptr) return Unsupported("there are too few channels");
  return best;
}

template <int64_t kTile>
absl::StatusOr<double> EstimateWinograd(const Problem& problem) {
  STROP_ASSIGN_OR_RETURN(const MicrokernelTable* ukernels, WinogradTable(problem, kTile));
  if (problem.strictness.direct_sums) {
    return Unsupported("its rounding could change a later comparison, cast or divisor");
  }
  if (AreDesignedFilters(problem.input(kWeightsInput).constant)) {
    return Unsupported("it would round sums that these weights make exact");
  }
  return WinogradConvolution(problem, kTile, *ukernels, 1).Seconds(problem);
}

template <int64_t kTile>
absl::StatusOr<Kernel> PrepareWinograd(const Problem& problem, WeightCache& cache) {
  STROP_ASSIGN_OR_RETURN(const MicrokernelTable* ukernels, WinogradTable(problem, kTile));
  const auto convolution =
      std::make_shared<WinogradConvolution>(problem, kTile, *ukernels, ThreadCount());
  convolution->Prepare(problem, cache);
  return Kernel{.run =
                    [convolution](const KernelCall& call) {
                      convolution->Run(call);
                      return absl::OkStatus();
                    },
                .scratch_bytes = convolution->scratch_bytes(),
                .packed_inputs = 1 << kWeightsInput,
                .in_place_input = kResidualInput,
                .detail = convolution->isa_name()};
}

template <int64_t kTile>
KernelDef WinogradKernel(absl::string_view variant) {
  return {.op = op::kConv,
          .variant = variant,
          .types = {DataType::kF32},
          .layouts = {.plain = false, .channels_last = true},
          .estimate = EstimateWinograd<kTile>,
          .prepare = PrepareWinograd<kTile>};
}

}  // namespace

void AddWinogradKernels(KernelList& kernels) {
  kernels.push_back(WinogradKernel<2>("winograd2"));
  kernels.push_back(WinogradKernel<4>("winograd4"));
}

}  // namespace strop::simd
