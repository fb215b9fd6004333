#include "kernels/simd/broadcast_runs.h"

#include <algorithm>
#include <cstring>

#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"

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

BroadcastRuns::BroadcastRuns(const Problem& problem, size_t input_count)
    : input_count_(input_count) {
  const Dims& dims = problem.output().dims;
  std::array<Dims, kMostInputs + 1> given;
  for (size_t i = 0; i <= input_count; ++i) {
    given[i] = BroadcastStrides(i < input_count ? problem.input(i).dims : dims, dims);
    strides_[i] = {0, 0};
  }
  // Neighbouring axes become one where each input broadcasts along both or along neither.
  grid_ = {1, 1};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    bool joins = true;
    for (size_t i = 0; i < input_count; ++i)
      joins &= strides_[i].back() == given[i][axis] * dims[axis];
    if (!joins && grid_.back() != 1) {
      if (grid_.front() == 1) {
        grid_.erase(grid_.begin());
        for (size_t i = 0; i <= input_count; ++i) strides_[i].erase(strides_[i].begin());
      }
      grid_.push_back(1);
    }
    grid_.back() *= dims[axis];
    for (size_t i = 0; i <= input_count; ++i) {
      strides_[i].resize(grid_.size());
      strides_[i].back() = given[i][axis];
    }
  }
  rows_ = grid_[grid_.size() - 2];
  columns_ = grid_.back();
  rows_per_run_ = std::clamp<int64_t>(kLongestRun / columns_, 1, rows_);
  grid_[grid_.size() - 2] = CeilDivide(rows_, rows_per_run_);
  grid_.back() = CeilDivide(columns_, kLongestRun);
}

void BroadcastRuns::ForEach(const KernelCall& call, int64_t cost, Visitor visit) const {
  const size_t row_axis = grid_.size() - 2;
  const int64_t run_cost = cost * CeilDivide(rows_per_run_ * std::min(columns_, kLongestRun),
                                             WidestMicrokernels().lanes);
  ParallelFor(ElementCount(grid_), run_cost, [&](Share share) {
    std::array<ExpandedInput, kMostInputs> copies;
    std::array<Input, kMostInputs> inputs;
    Dims run = IndexAt(share.begin, grid_);
    for (int64_t done = share.begin; done < share.end; ++done, NextIndex(run, grid_)) {
      const int64_t row = run[row_axis] * rows_per_run_;
      const int64_t column = run.back() * kLongestRun;
      const int64_t rows = std::min(rows_per_run_, rows_ - row);
      const auto offset = [&](const Dims& strides) {
        return OffsetOf(DimSpan(run).first(row_axis), strides) + row * strides[row_axis] +
               column * strides.back();
      };
      for (size_t i = 0; i < input_count_; ++i) {
        const size_t size = SizeOf(call.input(i).type);
        const std::byte* first = call.In(i) + offset(strides_[i]) * size;
        const bool along_row = strides_[i].back() != 0;
        inputs[i] = rows == 1 || along_row == (strides_[i][row_axis] != 0)
                        ? Input{first, along_row ? 1 : 0}
                        : Input{copies[i].Of(first, size, rows, columns_, along_row), 1};
      }
      visit(inputs.data(), offset(strides_[input_count_]),
            rows * std::min(kLongestRun, columns_ - column));
    }
  });
}

}  // namespace strop::simd
