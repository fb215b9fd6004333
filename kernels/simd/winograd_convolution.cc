#include "kernels/simd/winograd_convolution.h"

#include <cstring>

#include "kernels/common/float_conversion.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"

namespace strop::simd {

WinogradConvolution::WinogradConvolution(const WinogradLayer& layer, int64_t batch,
                                         const WindowAxis& h, const WindowAxis& w, int64_t pitch,
                                         const Target& target)
    : layer_(layer),
      h_(h),
      w_(w),
      pitch_(pitch != 0 ? pitch : layer_.panels.columns),
      down_(CeilDivide(h_.output, layer_.tile)),
      across_(CeilDivide(w_.output, layer_.tile)),
      tiles_(batch * down_ * across_),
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

WinogradConvolution::Phase WinogradConvolution::PhaseAt(int64_t index) const {
  using enum Phase::Kind;
  if (index == 0) return {kSetUp, 0, 1, 0};
  const int64_t tile_values = layer_.points * layer_.channels;
  const Panels& panels = layer_.panels;
  if (splits_tiles_) {
    return {kWholeBlocks, 0, block_count_,
            block_tiles_ * tile_values * panels.padded / layer_.lanes};
  }
  const int64_t block = (index - 1) / 2;
  const int64_t tiles = BlockAt(block, 0).tiles;
  if (index % 2 == 1) return {kTransform, block, tiles, 8 * tile_values / layer_.lanes};
  return {kMultiply, block, panels.count, tiles * tile_values * panels.width / layer_.lanes};
}

void WinogradConvolution::Run(const Phase& phase, const Operands& operands, Region region) const {
  switch (phase.kind) {
    case Phase::Kind::kSetUp:
      return SetUp(operands);
    case Phase::Kind::kTransform:
      return TransformTiles(operands, BlockAt(phase.block, 0), region);
    case Phase::Kind::kMultiply:
      return MultiplyPanels(operands, BlockAt(phase.block, 0), region);
    case Phase::Kind::kWholeBlocks:
      break;
  }
  for (int64_t index = region.begin; index < region.end; ++index) {
    const Block block = BlockAt(index, region.worker);
    TransformTiles(operands, block, {0, block.tiles, region.worker});
    MultiplyPanels(operands, block, {0, layer_.panels.count, region.worker});
  }
}

void WinogradConvolution::SetUp(const Operands& operands) const {
  std::memset(operands.scratch, 0, fixed_bytes());
  if (const void* bias = operands.bias) {
    std::byte* floats = operands.scratch + 4 * layer_.channels;
    if (layer_.is_half()) {
      ConvertFloats(DataType::kF16, bias, DataType::kF32, floats, layer_.panels.columns);
    } else {
      std::memcpy(floats, bias, 4 * layer_.panels.columns);
    }
  }
}

WinogradTiles WinogradConvolution::TilesAt(std::byte* scratch, int64_t first, int64_t count) const {
  const Place place = PlaceOf(first);
  return {.image = static_cast<intptr_t>(place.image),
          .y = static_cast<intptr_t>(place.y),
          .x = static_cast<intptr_t>(place.x),
          .count = static_cast<intptr_t>(count),
          .height = static_cast<intptr_t>(h_.output),
          .width = static_cast<intptr_t>(w_.output),
          .spoiled = SpoiledTiles(scratch) + first};
}

Epilogue WinogradConvolution::EpilogueAt(const Operands& operands, int64_t pixel,
                                         int64_t column) const {
  Epilogue epilogue = operands.epilogue;
  epilogue.bias = operands.scratch + 4 * layer_.channels;
  return Shifted(epilogue, layer_.size * (pixel * pitch_ + column), column);
}

// For `columns` padded columns from `first` on, which are whole panels.
void WinogradConvolution::MultiplyPoints(const char* weights, const char* inputs,
                                         const WinogradTiles& tiles, int64_t first,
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
  const char* const start = weights + first * layer_.points * depth;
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
        gemm.next_weights = first + columns < layer_.panels.padded ? end : weights;
      }
      run(gemm);
      gemm.epilogue.output += layer_.size * width;
    }
  }
}

void WinogradConvolution::TransformTiles(const Operands& operands, const Block& block,
                                         Region region) const {
  WinogradTiles tiles =
      TilesAt(operands.scratch, block.first + region.begin, region.end - region.begin);
  tiles.tile_step = static_cast<intptr_t>(layer_.size * layer_.channels);
  tiles.point_step = static_cast<intptr_t>(PointStep(layer_.channels));
  tiles.points =
      reinterpret_cast<char*>(operands.scratch) + block.offset + region.begin * tiles.tile_step;
  layer_.transforms->input(tiles, {.pixels = operands.input,
                                   .zeros = reinterpret_cast<const char*>(operands.scratch),
                                   .height = static_cast<intptr_t>(h_.input),
                                   .width = static_cast<intptr_t>(w_.input),
                                   .channels = static_cast<intptr_t>(layer_.channels),
                                   .pad_top = static_cast<intptr_t>(h_.pad_begin),
                                   .pad_left = static_cast<intptr_t>(w_.pad_begin)});
}

void WinogradConvolution::MultiplyPanels(const Operands& operands, const Block& block,
                                         Region region) const {
  auto* scratch = reinterpret_cast<char*>(operands.scratch);
  const Panels& panels = layer_.panels;
  WinogradTiles tiles = TilesAt(operands.scratch, block.first, block.tiles);
  tiles.points = scratch + fixed_bytes() + region.worker * output_bytes();
  tiles.point_step = static_cast<intptr_t>(PointStep(panels_at_once_ * panels.width));
  for (int64_t panel = region.begin; panel < region.end; panel += panels_at_once_) {
    const int64_t first = panels.First(panel);
    const int64_t end = panels.First(std::min(panel + panels_at_once_, region.end));
    const int64_t padded = std::min(end, panels.padded) - first;
    tiles.tile_step = static_cast<intptr_t>(layer_.size * padded);
    MultiplyPoints(reinterpret_cast<const char*>(operands.packed_weights), scratch + block.offset,
                   tiles, first, padded);
    layer_.transforms->output(tiles, static_cast<intptr_t>(std::min(end, panels.columns) - first),
                              static_cast<intptr_t>(layer_.size * pitch_),
                              EpilogueAt(operands, 0, first));
  }
}

// im2col for one output pixel, in the order of a filter: [channel][tap].
template <typename Element>
void WinogradConvolution::GatherWindow(const Operands& operands, Place place,
                                       Element* window) const {
  for (int64_t tap = 0; tap < 9; ++tap) {
    const int64_t y = h_.Tap(place.y, tap / 3);
    const int64_t x = w_.Tap(place.x, tap % 3);
    const bool is_inside = y >= 0 && y < h_.input && x >= 0 && x < w_.input;
    const Element* pixel = is_inside
                               ? reinterpret_cast<const Element*>(operands.input) +
                                     ((place.image * h_.input + y) * w_.input + x) * layer_.channels
                               : reinterpret_cast<const Element*>(operands.scratch);
    for (int64_t channel = 0; channel < layer_.channels; ++channel) {
      window[9 * channel + tap] = pixel[channel];
    }
  }
}

bool WinogradConvolution::HasSpoiledTiles(std::byte* scratch) const {
  return std::memchr(SpoiledTiles(scratch), 1, tiles_) != nullptr;
}

void WinogradConvolution::SumSpoiledTiles(const Operands& operands, const void* filters) const {
  void* window = operands.scratch + fixed_bytes() + threads_ * output_bytes();
  for (int64_t tile = 0; tile < tiles_; ++tile) {
    if (SpoiledTiles(operands.scratch)[tile] == 0) continue;
    const Place corner = PlaceOf(tile);
    for (int64_t y = corner.y; y < std::min(corner.y + layer_.tile, h_.output); ++y) {
      for (int64_t x = corner.x; x < std::min(corner.x + layer_.tile, w_.output); ++x) {
        if (layer_.is_half()) {
          GatherWindow(operands, {corner.image, y, x}, static_cast<uint16_t*>(window));
        } else {
          GatherWindow(operands, {corner.image, y, x}, static_cast<float*>(window));
        }
        layer_.transforms->direct(
            window, filters, 9 * layer_.channels, layer_.panels.columns,
            EpilogueAt(operands, (corner.image * h_.output + y) * w_.output + x, 0));
      }
    }
  }
}

}  // namespace strop::simd
