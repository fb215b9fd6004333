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
#pragma once

#include <algorithm>

#include "kernels/core/cost.h"
#include "kernels/simd/packed_weights.h"
#include "schema/ops/window.h"

namespace strop::simd {

// Each tile is a row of the GEMMs. With fewer rows than this they are bound by loading weights.
inline constexpr int64_t kFewestBlockTiles = 18;

// What no size changes.
struct WinogradLayer {
  WinogradLayer(const MicrokernelTable& ukernels, GemmType gemm_type, int64_t tile,
                int64_t channels, int64_t columns)
      : ukernels(&ukernels),
        gemm_type(gemm_type),
        transforms(is_half()   ? &ukernels.winograd2_f16
                   : tile == 2 ? &ukernels.winograd2
                               : &ukernels.winograd4),
        size(SizeOf(gemm_type)),
        lanes(LanesOf(ukernels, gemm_type)),
        tile(tile),
        points((tile + 2) * (tile + 2)),
        channels(channels),
        panels(ukernels, gemm_type, columns) {}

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
  double Seconds(int64_t tiles, const Target& target) const;
  // [panel][point][input channel][column].
  void Pack(const float* weights, std::byte* packed) const;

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

// A layer at one set of sizes. It is plain data.
class WinogradConvolution {
 public:
  struct Operands {
    const char* input;
    const std::byte* packed_weights;
    // Of the input's type, or null. It takes the place of the epilogue's.
    const void* bias;
    Epilogue epilogue;
    std::byte* scratch;
  };

  // Each must be done before the next starts.
  struct Phase {
    enum class Kind : uint8_t { kSetUp, kWholeBlocks, kTransform, kMultiply };

    Kind kind;
    int64_t block;
    int64_t tasks;
    int64_t task_cost;
  };

  // `pitch` is as in Operand.
  WinogradConvolution(const WinogradLayer& layer, int64_t batch, const WindowAxis& h,
                      const WindowAxis& w, int64_t pitch, const Target& target);

  uint64_t scratch_bytes() const {
    return fixed_bytes() + (splits_tiles_ ? threads_ : 1) * input_bytes() +
           threads_ * output_bytes();
  }
  int64_t phase_count() const { return 1 + (splits_tiles_ ? 1 : 2 * block_count_); }
  Phase PhaseAt(int64_t index) const;
  void Run(const Phase& phase, const Operands& operands, Region region) const;

  // These come after the phases. `filters` are the original weights.
  bool HasSpoiledTiles(std::byte* scratch) const;
  void SumSpoiledTiles(const Operands& operands, const void* filters) const;

 private:
  struct Block {
    int64_t first;
    int64_t tiles;
    // Of its transformed tiles, in scratch memory.
    uint64_t offset;
  };

  struct Place {
    int64_t image, y, x;
  };

  // `worker` is the one whose memory holds the transformed tiles.
  Block BlockAt(int64_t index, int worker) const {
    const int64_t first = index * block_tiles_;
    return {first, std::min(block_tiles_, tiles_ - first),
            fixed_bytes() + threads_ * output_bytes() + worker * input_bytes()};
  }

  // The start of scratch memory holds a pixel of zeros for padding, the padded bias as floats, and
  // the flags of SpoiledTiles.
  uint64_t fixed_bytes() const {
    return AlignUp(4 * (layer_.channels + layer_.panels.padded) + tiles_);
  }
  // A flag for each tile: 1 if it must be computed by direct convolution.
  uint8_t* SpoiledTiles(std::byte* scratch) const {
    return reinterpret_cast<uint8_t*>(scratch) + 4 * (layer_.channels + layer_.panels.padded);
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

  Place PlaceOf(int64_t tile) const {
    return {tile / (down_ * across_), tile / across_ % down_ * layer_.tile,
            tile % across_ * layer_.tile};
  }

  void SetUp(const Operands& operands) const;
  // Without their points.
  WinogradTiles TilesAt(std::byte* scratch, int64_t first, int64_t count) const;
  Epilogue EpilogueAt(const Operands& operands, int64_t pixel, int64_t column) const;
  void MultiplyPoints(const char* weights, const char* inputs, const WinogradTiles& tiles,
                      int64_t first, int64_t columns) const;
  void TransformTiles(const Operands& operands, const Block& block, Region region) const;
  void MultiplyPanels(const Operands& operands, const Block& block, Region region) const;
  template <typename Element>
  void GatherWindow(const Operands& operands, Place place, Element* window) const;

  WinogradLayer layer_;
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

}  // namespace strop::simd
