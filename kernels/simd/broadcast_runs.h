#pragma once

#include <array>

#include "absl/functional/function_ref.h"

#include "kernels/core/kernel.h"

namespace strop::simd {

// Cuts an elementwise problem into runs, along each of which every input is either dense or one
// value. Short rows are joined into longer runs, for which broadcast inputs are spelled out.
class BroadcastRuns {
 public:
  static constexpr size_t kMostInputs = 8;
  // The results of all steps of a chain fit in the first cache.
  static constexpr int64_t kLongestRun = 512;

  struct Input {
    const void* data;
    // 1, or 0 for one value.
    int64_t step;

    template <typename T>
    const T* As() const {
      return static_cast<const T*>(data);
    }
  };
  using Visitor = absl::FunctionRef<void(const Input* inputs, int64_t output_index, int64_t count)>;

  // Of the first `input_count` inputs, whose elements take at most four bytes.
  BroadcastRuns(const Problem& problem, size_t input_count);

  // `cost` is per vector, as for ParallelFor. Allocates nothing.
  void ForEach(const KernelCall& call, int64_t cost, Visitor visit) const;

 private:
  size_t input_count_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t rows_per_run_ = 1;
  // How many runs lie along each axis; the last two are the rows and the columns.
  Dims grid_;
  // In elements. The output's follow the inputs'.
  std::array<Dims, kMostInputs + 1> strides_;
};

}  // namespace strop::simd
