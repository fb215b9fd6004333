#pragma once

#include <array>

#include "absl/functional/function_ref.h"

#include "kernels/core/kernel.h"

namespace strop::simd {

// Broadcasting for the elementwise microkernels. It cuts the output into runs, along each of which
// every input is either contiguous or one value. Short rows are joined into longer runs, and
// broadcast inputs are then expanded into a buffer.
class BroadcastRuns {
 public:
  static constexpr size_t kMostInputs = 8;
  // In elements. Short enough that the results of all steps of a fused chain fit in the L1 cache.
  static constexpr int64_t kLongestRun = 512;

  struct Input {
    const void* data;
    // 1 if contiguous, or 0 for one broadcast value.
    int64_t step;

    template <typename T>
    const T* As() const {
      return static_cast<const T*>(data);
    }
  };
  using Visitor = absl::FunctionRef<void(const Input* inputs, int64_t output_index, int64_t count)>;

  // Covers the problem's first `input_count` inputs, whose elements take one or four bytes.
  BroadcastRuns(const Problem& problem, size_t input_count);

  // Visits every run, on all threads. `cost` is ParallelFor's cost of one vector. Allocates
  // nothing.
  void ForEach(const KernelCall& call, int64_t cost, Visitor visit) const;

 private:
  size_t input_count_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t rows_per_run_ = 1;
  // How many runs lie along each axis; the last two are the rows and the columns.
  Dims grid_;
  // Each input's strides in elements, and then the output's.
  std::array<Dims, kMostInputs + 1> strides_;
};

}  // namespace strop::simd
