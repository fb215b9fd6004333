#include "kernels/eigen/math/broadcaster.h"

#include "kernels/copy/tile_loops.h"

namespace strop {
namespace {

// Shorter rows are joined into one tile, at the price of expanding broadcast inputs into a buffer.
constexpr int64_t kShortestLoneRow = 128;

struct BroadcastingJob {
  BroadcastingJob(const Problem& problem, StreamFunction loop, Binder& binder)
      : broadcaster(problem, binder), function(loop) {}

  void Run(const KernelCall& call, Region tiles) const {
    broadcaster.Run(call.inputs, call.Out<float>(), tiles, function);
  }

  Broadcaster broadcaster;
  StreamFunction function;
};

}  // namespace

// One thread's view of one input.
class Broadcaster::InputTiles {
 public:
  // `first` is the input's element at the start of a tile that has this many rows.
  lanes::Stream At(const Broadcaster& plan, size_t input, const float* first, int64_t rows) {
    const int64_t row_stride = plan.row_stride(input);
    const bool dense_rows = plan.column_stride(input) != 0;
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
  const void* At(const Broadcaster& plan, size_t input, int64_t size, const std::byte* first,
                 int64_t rows) {
    const int64_t row_step = plan.row_stride(input) * size;
    const int64_t width = plan.tile_columns_;
    if ((plan.column_stride(input) != 0 || width == 1) && (rows == 1 || row_step != 0))
      return first;
    if (first != buffered_ || rows > buffered_rows_) {
      const StridedCopy::Axis down = {rows, row_step, width * size};
      const StridedCopy::Axis across = {width, plan.column_stride(input) * size, size};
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

Broadcaster::Broadcaster(const Problem& problem, Binder& binder) {
  std::array<DimSpan, kMostInputs> shapes;
  size_t count = 0;
  for (const Operand& input : problem.inputs) {
    if (input.present) shapes[count++] = input.dims;
  }
  Cut({shapes.data(), count}, problem.output().dims, binder);
}

// One pass, which leaves a single axis for scalars and inputs of the output's shape.
void Broadcaster::Cut(absl::Span<const DimSpan> inputs, DimSpan output, Binder& binder) {
  const size_t operands = 1 + inputs.size();
  const size_t long_axes = output.size() - std::ranges::count(output, 1);
  const absl::Span<Axis> axes = binder.NewArray<Axis>(std::max<size_t>(long_axes, 2));
  size_t rank = 0;
  // Each operand's elements within the axes so far.
  std::array<int64_t, 1 + kMostInputs> passed;
  passed.fill(1);
  uint32_t varied = 0;
  for (size_t back = 1; back <= output.size(); ++back) {
    const int64_t size = output[output.size() - back];
    if (size == 1) continue;
    // Bit i is set unless operand i broadcasts. Neighbouring axes with the same bits become one.
    uint32_t varying = 1;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DimSpan dims = inputs[i];
      if (back <= dims.size() && dims[dims.size() - back] != 1) varying |= 2U << i;
    }
    const bool is_new = std::exchange(varied, varying) != varying;
    if (is_new) axes[rank++].tiles = 1;
    Axis& axis = axes[rank - 1];
    axis.tiles *= size;
    for (size_t i = 0; i < operands; ++i) {
      const bool varies = ((varying >> i) & 1) != 0;
      if (is_new) axis.strides[i] = varies ? passed[i] : 0;
      if (varies) passed[i] *= size;
    }
  }
  for (; rank < 2; ++rank) axes[rank] = {.tiles = 1, .strides = {}};
  axes_ = axes.first(rank);

  columns_ = axes[0].tiles;
  rows_ = axes[1].tiles;
  tile_columns_ = std::min(columns_, kTileElements);
  axes[0].tiles = CeilDivide(columns_, kTileElements);
  if (columns_ < kShortestLoneRow && rows_ > 1) {
    tile_rows_ = std::min(rows_, kTileElements / columns_);
    axes[1].tiles = CeilDivide(rows_, tile_rows_);
  }
  for (const Axis& axis : axes_) tiles_ *= axis.tiles;
}

template <typename Visit>
void Broadcaster::ForEachTile(Region tiles, const Visit& visit) const {
  std::array<int64_t, kMaxRank> tile{};
  int64_t rest = tiles.begin;
  for (size_t axis = 0; rest > 0; ++axis) {
    tile[axis] = rest % axes_[axis].tiles;
    rest /= axes_[axis].tiles;
  }
  for (int64_t done = tiles.begin; done < tiles.end; ++done) {
    const int64_t column = tile[0] * tile_columns_;
    const int64_t row = tile[1] * tile_rows_;
    const auto offset = [&](size_t operand) {
      int64_t sum = column * axes_[0].strides[operand] + row * axes_[1].strides[operand];
      for (size_t axis = 2; axis < axes_.size(); ++axis) {
        sum += tile[axis] * axes_[axis].strides[operand];
      }
      return sum;
    };
    const int64_t rows = std::min(tile_rows_, rows_ - row);
    visit(offset, rows, rows * std::min(tile_columns_, columns_ - column));
    for (size_t axis = 0; axis < axes_.size() && ++tile[axis] == axes_[axis].tiles; ++axis) {
      tile[axis] = 0;
    }
  }
}

void Broadcaster::Run(absl::Span<const void* const> inputs, float* output, Region tiles,
                      Function function) const {
  std::array<InputTiles, kMostInputs> views;
  std::array<lanes::Stream, kMostInputs> streams;
  ForEachTile(tiles, [&](const auto& offset, int64_t rows, int64_t count) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const float* first = static_cast<const float*>(inputs[i]) + offset(1 + i);
      streams[i] = views[i].At(*this, i, first, rows);
    }
    function(streams.data(), output + offset(0), count);
  });
}

void Broadcaster::RunDense(
    const void* const* inputs, absl::Span<const size_t> element_sizes, Region tiles,
    absl::FunctionRef<void(const void** inputs, int64_t index, int64_t count)> visit) const {
  std::array<DenseTiles, kMostDenseInputs> views;
  std::array<const void*, kMostDenseInputs> dense;
  ForEachTile(tiles, [&](const auto& offset, int64_t rows, int64_t count) {
    for (size_t i = 0; i < element_sizes.size(); ++i) {
      const auto size = static_cast<int64_t>(element_sizes[i]);
      const auto* first = static_cast<const std::byte*>(inputs[i]) + offset(1 + i) * size;
      dense[i] = views[i].At(*this, i, size, first, rows);
    }
    visit(dense.data(), offset(0), count);
  });
}

absl::Status BindBroadcasting(const Problem& problem, StreamFunction function, int64_t cost,
                              Binder& binder) {
  const auto* job = binder.New<BroadcastingJob>(problem, function, binder);
  binder.AddPhase<&BroadcastingJob::Run>(job, job->broadcaster.tiles(),
                                         job->broadcaster.tile_elements() * cost);
  return absl::OkStatus();
}

}  // namespace strop
