#pragma once

#include <optional>
#include <vector>

#include "schema/ops/problem.h"

namespace strop {

// Seeded inputs for a convolution or product, and what every kernel must make of them.
class ExpectedOutput {
 public:
  // The reference computes all of a small output, and a sample of a large one.
  static absl::StatusOr<ExpectedOutput> For(const Problem& plain);

  // Plain, and by the problem's operands.
  const std::vector<Tensor>& inputs() const { return inputs_; }

  // Compares a plain output with the reference's. The elements outside the sample are compared with
  // those of the first output that was accepted.
  bool Accepts(const Tensor& output);

 private:
  bool IsClose(double actual, double expected) const;
  bool IsCloseThroughout(const Tensor& actual, const Tensor& expected) const;

  std::vector<Tensor> inputs_;
  std::vector<int64_t> indices_;
  std::vector<double> expected_;
  double tolerance_ = 0;
  std::optional<Tensor> accepted_;
};

}  // namespace strop
