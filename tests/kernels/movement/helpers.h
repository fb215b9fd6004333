#pragma once

#include <limits>
#include <numeric>

#include "tests/support/testing.h"

namespace strop {

inline constexpr int64_t kLargestInt = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kSmallestInt = std::numeric_limits<int64_t>::min();
inline constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

// 1, 2, 3, ... in row-major order.
inline Tensor Counting(DimSpan dims, DataType type = DataType::kF32) {
  std::vector<double> values(ElementCount(dims));
  std::iota(values.begin(), values.end(), 1);
  return TensorOf(type, dims, values);
}

inline Tensor IntList(DimSpan values) { return Tensor::OfInts(values); }

inline testing::AssertionResult Gives(const absl::StatusOr<Tensor>& result,
                                      const Tensor& expected) {
  return result.ok() ? Near(*result, expected) : Succeeds(result.status());
}

}  // namespace strop
