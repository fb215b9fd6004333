// What the tests of the math operators share.
#pragma once

#include <limits>

#include "tests/support/testing.h"

namespace strop {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

inline Tensor ListOf(DataType type, const std::vector<double>& values) {
  return TensorOf(type, {std::ssize(values)}, values);
}

// Whether the reference gives `expected`.
inline testing::AssertionResult Computes(absl::string_view op, const OpInputs& inputs,
                                         const Tensor& expected, const Attributes& attrs = {}) {
  const absl::StatusOr<Tensor> actual = RunOp(op, inputs, attrs);
  return (actual.ok() ? Near(*actual, expected) : Succeeds(actual.status())) << " in " << op;
}

}  // namespace strop
