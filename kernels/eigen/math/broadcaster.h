#pragma once

#include <array>
#include <functional>

#include "absl/functional/function_ref.h"

#include "kernels/core/kernel.h"
#include "kernels/eigen/math/lanes.h"

namespace strop {

// Runs an elementwise function of float tensors that broadcast. It cuts the output into tiles, and
// presents every input as a Stream over the tile, so the function is one loop whatever the shapes.
class Broadcaster {
 public:
  static constexpr size_t kMostInputs = 8;
  static constexpr size_t kMostDenseInputs = 3;
  // Long enough to hide the cost of starting a tile, while each input's buffer stays in the L1
  // cache.
  static constexpr int64_t kTileElements = 1024;
  using Streams = std::array<lanes::Stream, kMostInputs>;
  using Function = std::function<void(const lanes::Stream* inputs, float* y, int64_t count)>;

  // Sizes are in the order of memory. Nothing is empty. `cost` is per element, for ParallelFor.
  Broadcaster(absl::Span<const Dims> inputs, DimSpan output, Function function, int64_t cost = 1);

  // `output` may be an input of its shape. Allocates nothing.
  void Run(absl::Span<const void* const> inputs, float* output) const;

  // Like Run, but for elements of any size, and calls `visit` in place of the function. It gets
  // each tile's inputs as contiguous arrays, with broadcasts expanded, and the index of the tile's
  // first output.
  void RunDense(
      const void* const* inputs, absl::Span<const size_t> element_sizes,
      absl::FunctionRef<void(const void** inputs, int64_t index, int64_t count)> visit) const;

 private:
  class InputTiles;
  class DenseTiles;

  // Calls visit(offset, rows, elements) for each tile, where offset(strides) finds its start.
  template <typename Visit>
  void ForEachTile(int64_t begin, int64_t end, const Visit& visit) const;

  // A tile is part of a row, or several whole rows if they are short.
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  // How many tiles lie along each axis; the last two are the rows and the columns.
  Dims grid_;
  // For each input, the distance between neighbouring elements along each axis.
  std::array<Dims, kMostInputs> strides_;
  Dims output_strides_;
  Function function_;
  int64_t cost_;
};

// A kernel that runs a Broadcaster over all of the problem's inputs.
Kernel BroadcastingKernel(const Problem& problem, Broadcaster::Function function, int64_t cost);

}  // namespace strop
