// Verifies autotuning candidates against the reference kernel.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/problem.h"

namespace strop {

// Random inputs, from a fixed seed, for a convolution or GEMM, and the output that they must give.
class ExpectedOutput {
 public:
  // The reference computes all of a small output, and a sample of a large one.
  static absl::StatusOr<ExpectedOutput> For(const Problem& plain);

  // One per operand of the problem, in the plain layout.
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
