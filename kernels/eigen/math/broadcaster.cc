#include "kernels/eigen/math/broadcaster.h"

#include "kernels/copy/tile_loops.h"
#include "kernels/core/parallel.h"

namespace strop {
namespace {

// Shorter rows are joined into one tile, at the price of expanding broadcast inputs into a buffer.
constexpr int64_t kShortestLoneRow = 128;

}  // namespace

// One thread's view of one input.
class Broadcaster::InputTiles {
 public:
  // `first` is the input's element at the start of a tile that has this many rows.
  lanes::Stream At(const Broadcaster& plan, DimSpan strides, const float* first, int64_t rows) {
    const int64_t row_stride = strides[strides.size() - 2];
    const bool dense_rows = strides.back() != 0;
    const bool has_several_rows = plan.tile_rows_ > 1;
    if (dense_rows && (!has_several_rows || row_stride != 0)) return {first};
    if (!dense_rows && (!has_several_rows || row_stride == 0)) {
      lanes::Lanes(*first).Store(buffer_.data());
      return {buffer_.data(), 0};
    }
    if (first != buffered_ || rows > buffered_rows_) {
      Expand(first, rows, plan.columns_, dense_rows);
    }
    return {buffer_.data()};
  }

 private:
  // Repeats one row, or stretches one element over each row.
  void Expand(const float* first, int64_t rows, int64_t columns, bool repeats_row) {
    for (int64_t row = 0; row < rows; ++row) {
      float* to = &buffer_[row * columns];
      if (repeats_row) {
        std::copy_n(first, columns, to);
      } else {
        const lanes::Lanes value = first[row];
        for (int64_t i = 0; i < columns; i += lanes::kWidth) value.Store(to + i);
      }
    }
    buffered_ = first;
    buffered_rows_ = rows;
  }

  // The last store may overshoot.
  std::array<float, kTileElements + lanes::kWidth> buffer_;
  const float* buffered_ = nullptr;
  int64_t buffered_rows_ = 0;
};

// The same for RunDense.
class Broadcaster::DenseTiles {
 public:
  const void* At(const Broadcaster& plan, DimSpan strides, int64_t size, const std::byte* first,
                 int64_t rows) {
    const int64_t row_step = strides[strides.size() - 2] * size;
    const int64_t width = plan.tile_columns_;
    if ((strides.back() != 0 || width == 1) && (rows == 1 || row_step != 0)) return first;
    if (first != buffered_ || rows > buffered_rows_) {
      const StridedCopy::Axis down = {rows, row_step, width * size};
      const StridedCopy::Axis across = {width, strides.back() * size, size};
      ChooseTileLoop(size, down, across)(down, across, first, buffer_.data());
      buffered_ = first;
      buffered_rows_ = rows;
    }
    return buffer_.data();
  }

 private:
  alignas(16) std::array<std::byte, kTileElements * sizeof(int64_t)> buffer_;
  const std::byte* buffered_ = nullptr;
  int64_t buffered_rows_ = 0;
};

Broadcaster::Broadcaster(absl::Span<const Dims> inputs, DimSpan output, Function function,
                         int64_t cost)
    : function_(std::move(function)), cost_(cost) {
  std::array<Dims, kMostInputs> given;
  for (size_t i = 0; i < inputs.size(); ++i) given[i] = BroadcastStrides(inputs[i], output);

  // Neighbouring axes become one where each input broadcasts along both or along neither.
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (output[axis] == 1) continue;
    bool joins = !grid_.empty();
    for (size_t i = 0; joins && i < inputs.size(); ++i) {
      joins = strides_[i].back() == given[i][axis] * output[axis];
    }
    if (!joins) grid_.push_back(1);
    grid_.back() *= output[axis];
    for (size_t i = 0; i < inputs.size(); ++i) {
      strides_[i].resize(grid_.size());
      strides_[i].back() = given[i][axis];
    }
  }
  while (grid_.size() < 2) {
    grid_.insert(grid_.begin(), 1);
    for (size_t i = 0; i < inputs.size(); ++i) strides_[i].insert(strides_[i].begin(), 0);
  }

  output_strides_ = DenseStrides(grid_);
  rows_ = grid_[grid_.size() - 2];
  columns_ = grid_.back();
  tile_columns_ = std::min(columns_, kTileElements);
  if (columns_ < kShortestLoneRow) tile_rows_ = std::min(rows_, kTileElements / columns_);
  grid_[grid_.size() - 2] = CeilDivide(rows_, tile_rows_);
  grid_.back() = CeilDivide(columns_, tile_columns_);
}

template <typename Visit>
void Broadcaster::ForEachTile(int64_t begin, int64_t end, const Visit& visit) const {
  Dims tile = begin == 0 ? Dims(grid_.size(), 0) : IndexAt(begin, grid_);
  for (int64_t done = begin; done < end; ++done, NextIndex(tile, grid_)) {
    const DimSpan outer = DimSpan(tile).first(tile.size() - 2);
    const int64_t row = tile[outer.size()] * tile_rows_;
    const int64_t column = tile.back() * tile_columns_;
    const auto offset = [&](DimSpan strides) {
      return OffsetOf(outer, strides) + row * strides[outer.size()] + column * strides.back();
    };
    const int64_t rows = std::min(tile_rows_, rows_ - row);
    visit(offset, rows, rows * std::min(tile_columns_, columns_ - column));
  }
}

void Broadcaster::Run(absl::Span<const void* const> inputs, float* output) const {
  ParallelFor(ElementCount(grid_), tile_rows_ * tile_columns_ * cost_, [&](Share share) {
    std::array<InputTiles, kMostInputs> tiles;
    Streams streams;
    ForEachTile(share.begin, share.end, [&](const auto& offset, int64_t rows, int64_t count) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const float* first = static_cast<const float*>(inputs[i]) + offset(strides_[i]);
        streams[i] = tiles[i].At(*this, strides_[i], first, rows);
      }
      function_(streams.data(), output + offset(output_strides_), count);
    });
  });
}

void Broadcaster::RunDense(
    const void* const* inputs, absl::Span<const size_t> element_sizes,
    absl::FunctionRef<void(const void** inputs, int64_t index, int64_t count)> visit) const {
  ParallelFor(ElementCount(grid_), tile_rows_ * tile_columns_ * cost_, [&](Share share) {
    std::array<DenseTiles, kMostDenseInputs> tiles;
    std::array<const void*, kMostDenseInputs> dense;
    ForEachTile(share.begin, share.end, [&](const auto& offset, int64_t rows, int64_t count) {
      for (size_t i = 0; i < element_sizes.size(); ++i) {
        const auto size = static_cast<int64_t>(element_sizes[i]);
        const auto* first = static_cast<const std::byte*>(inputs[i]) + offset(strides_[i]) * size;
        dense[i] = tiles[i].At(*this, strides_[i], size, first, rows);
      }
      visit(dense.data(), offset(output_strides_), count);
    });
  });
}

Kernel BroadcastingKernel(const Problem& problem, Broadcaster::Function function, int64_t cost) {
  std::vector<Dims> shapes;
  shapes.reserve(problem.inputs.size());
  for (const Operand& input : problem.inputs) shapes.push_back(input.dims);
  const Broadcaster broadcaster(shapes, problem.output().dims, std::move(function), cost);
  return {.run = [broadcaster](const KernelCall& call) {
    broadcaster.Run(call.inputs, call.Out<float>());
    return absl::OkStatus();
  }};
}

}  // namespace strop
