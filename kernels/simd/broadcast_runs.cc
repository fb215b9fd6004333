#include "kernels/simd/broadcast_runs.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace strop::simd {
namespace {

// One thread's buffer for a broadcast input, expanded over several short rows. It is refilled only
// when the source changes.
class ExpandedInput {
 public:
  const void* Of(const std::byte* first, size_t size, int64_t rows, int64_t columns,
                 bool repeats_row) {
    if (first == source_ && rows <= rows_) return buffer_.data();
    source_ = first;
    rows_ = rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::byte* to = buffer_.data() + row * columns * size;
      if (repeats_row) {
        std::memcpy(to, first, columns * size);
      } else if (size == 1) {
        std::fill_n(to, columns, first[row]);
      } else {
        std::fill_n(reinterpret_cast<float*>(to), columns,
                    reinterpret_cast<const float*>(first)[row]);
      }
    }
    return buffer_.data();
  }

 private:
  alignas(kAlignment) std::array<std::byte, 4 * BroadcastRuns::kLongestRun> buffer_;
  const std::byte* source_ = nullptr;
  int64_t rows_ = 0;
};

}  // namespace

struct BroadcastRuns::Grid {
  // Neighbouring axes become one where each input broadcasts along both or along neither.
  Grid(const Problem& problem, size_t input_count) {
    const Dims& dims = problem.output().dims;
    std::array<Dims, kMostInputs + 1> given;
    for (size_t i = 0; i <= input_count; ++i) {
      given[i] = BroadcastStrides(i < input_count ? problem.input(i).dims : dims, dims);
      strides[i].resize(2);
    }
    sizes.resize(2, 1);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] == 1) continue;
      bool joins = true;
      for (size_t i = 0; i < input_count; ++i)
        joins &= strides[i].back() == given[i][axis] * dims[axis];
      if (!joins && sizes.back() != 1) {
        if (sizes.front() == 1) {
          sizes.erase(sizes.begin());
          for (size_t i = 0; i <= input_count; ++i) strides[i].erase(strides[i].begin());
        }
        sizes.push_back(1);
      }
      sizes.back() *= dims[axis];
      for (size_t i = 0; i <= input_count; ++i) {
        strides[i].resize(sizes.size());
        strides[i].back() = given[i][axis];
      }
    }
    rows = sizes[row_axis()];
  }

  size_t row_axis() const { return sizes.size() - 2; }

  int64_t rows;
  // The last two axes are the rows and the columns. Once those are cut, they count runs.
  FixedDims sizes;
  // Each input's strides in elements, and then the output's.
  std::array<FixedDims, kMostInputs + 1> strides;
};

BroadcastRuns::BroadcastRuns(const Problem& problem, size_t input_count, Binder& binder)
    : input_count_(input_count),
      columns_(problem.output().count()),
      count_(CeilDivide(columns_, kLongestRun)) {
  bool is_one_row = true;
  for (size_t i = 0; i < input_count; ++i) {
    const int64_t elements = problem.input(i).count();
    if (elements == 1) scalars_ |= 1U << i;
    is_one_row &= elements == 1 || elements == columns_;
  }
  if (is_one_row) return;
  Grid& grid = *binder.New<Grid>(problem, input_count);
  columns_ = grid.sizes.back();
  rows_per_run_ = std::clamp<int64_t>(kLongestRun / columns_, 1, grid.rows);
  grid.sizes[grid.row_axis()] = CeilDivide(grid.rows, rows_per_run_);
  grid.sizes.back() = CeilDivide(columns_, kLongestRun);
  count_ = ElementCount(grid.sizes);
  grid_ = &grid;
}

int64_t BroadcastRuns::RunCost(int64_t vector_cost, int64_t lanes) const {
  return vector_cost * CeilDivide(rows_per_run_ * std::min(columns_, kLongestRun), lanes);
}

void BroadcastRuns::ForEach(const KernelCall& call, Region runs, Visitor visit) const {
  if (grid_ != nullptr) return ForEachInGrid(call, runs, visit);
  std::array<Input, kMostInputs> inputs;
  for (int64_t at = runs.begin * kLongestRun; at < runs.end * kLongestRun; at += kLongestRun) {
    for (size_t i = 0; i < input_count_; ++i) {
      inputs[i] = ((scalars_ >> i) & 1) != 0
                      ? Input{call.In(i), 0}
                      : Input{call.In(i) + at * SizeOf(call.input(i).type), 1};
    }
    visit(inputs.data(), at, std::min(kLongestRun, columns_ - at));
  }
}

void BroadcastRuns::ForEachInGrid(const KernelCall& call, Region runs, Visitor visit) const {
  const Grid& grid = *grid_;
  const size_t row_axis = grid.row_axis();
  std::array<ExpandedInput, kMostInputs> copies;
  std::array<Input, kMostInputs> inputs;
  Dims run = IndexAt(runs.begin, grid.sizes);
  for (int64_t done = runs.begin; done < runs.end; ++done, NextIndex(run, grid.sizes)) {
    const int64_t row = run[row_axis] * rows_per_run_;
    const int64_t column = run.back() * kLongestRun;
    const int64_t rows = std::min(rows_per_run_, grid.rows - row);
    const auto offset = [&](const FixedDims& strides) {
      return OffsetOf(DimSpan(run).first(row_axis), strides) + row * strides[row_axis] +
             column * strides.back();
    };
    for (size_t i = 0; i < input_count_; ++i) {
      const size_t size = SizeOf(call.input(i).type);
      const std::byte* first = call.In(i) + offset(grid.strides[i]) * size;
      const bool along_row = grid.strides[i].back() != 0;
      inputs[i] = rows == 1 || along_row == (grid.strides[i][row_axis] != 0)
                      ? Input{first, along_row ? 1 : 0}
                      : Input{copies[i].Of(first, size, rows, columns_, along_row), 1};
    }
    visit(inputs.data(), offset(grid.strides[input_count_]),
          rows * std::min(kLongestRun, columns_ - column));
  }
}

}  // namespace strop::simd
