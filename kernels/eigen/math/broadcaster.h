#pragma once

#include <array>

#include "absl/functional/function_ref.h"

#include "kernels/core/binder.h"
#include "kernels/eigen/math/lanes.h"
#include "kernels/eigen/math/stream_functions.h"

namespace strop {

// Runs an elementwise function of float tensors that broadcast. It cuts the output into tiles, and
// presents every input as a Stream over the tile, so the function is one loop whatever the shapes.
// It is plain data, and lasts as long as the binding.
class Broadcaster {
 public:
  static constexpr size_t kMostInputs = 8;
  static constexpr size_t kMostDenseInputs = 3;
  // Long enough to hide the cost of starting a tile, while each input's buffer stays in the L1
  // cache.
  static constexpr int64_t kTileElements = 1024;
  using Function = absl::FunctionRef<void(const lanes::Stream* inputs, float* y, int64_t count)>;

  // Sizes are in the order of memory. Nothing is empty.
  Broadcaster(absl::Span<const DimSpan> inputs, DimSpan output, Binder& binder) {
    Cut(inputs, output, binder);
  }
  // Over the inputs that are present.
  Broadcaster(const Problem& problem, Binder& binder);

  // A phase's tasks, and the size of each.
  int64_t tiles() const { return tiles_; }
  int64_t tile_elements() const { return tile_rows_ * tile_columns_; }

  // `output` may be an input of its shape.
  void Run(absl::Span<const void* const> inputs, float* output, Region tiles,
           Function function) const;

  // Like Run, but for elements of any size. `visit` gets each tile's inputs as contiguous arrays,
  // with broadcasts expanded, and the index of the tile's first output.
  void RunDense(
      const void* const* inputs, absl::Span<const size_t> element_sizes, Region tiles,
      absl::FunctionRef<void(const void** inputs, int64_t index, int64_t count)> visit) const;

 private:
  class InputTiles;
  class DenseTiles;

  // Operand 0 is the output, and the inputs follow.
  struct Axis {
    // How many tiles lie along it.
    int64_t tiles;
    // For each operand, the distance between neighbouring elements. The rest are not set.
    std::array<int64_t, 1 + kMostInputs> strides;
  };

  void Cut(absl::Span<const DimSpan> inputs, DimSpan output, Binder& binder);
  int64_t column_stride(size_t input) const { return axes_[0].strides[1 + input]; }
  int64_t row_stride(size_t input) const { return axes_[1].strides[1 + input]; }

  // Calls visit(offset, rows, elements) for each tile, where offset(operand) finds its start.
  template <typename Visit>
  void ForEachTile(Region tiles, const Visit& visit) const;

  // A tile is part of a row, or several whole rows if they are short.
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t tiles_ = 1;
  // From the innermost: the columns, the rows, and any others.
  absl::Span<const Axis> axes_;
};

// Binds `function` of all of the problem's inputs. `cost` is per element.
absl::Status BindBroadcasting(const Problem& problem, StreamFunction function, int64_t cost,
                              Binder& binder);

}  // namespace strop
