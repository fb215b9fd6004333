// Gemm and MatMul, with the epilogue of activation.h. MatMul's bias has one number per column.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"
#include "schema/ops/activation.h"

namespace strop {

struct MatMulParams {
  Activation activation;

  void Describe(Fields& fields) { fields.Include(activation); }
};

struct GemmParams {
  float alpha = 1;
  float beta = 1;
  bool trans_a = false;
  bool trans_b = false;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Add("alpha", alpha);
    fields.Add("beta", beta);
    fields.Add("transA", trans_a);
    fields.Add("transB", trans_b);
    fields.Include(activation);
  }
};

namespace op {
inline constexpr Op<GemmParams> kGemm("Gemm");
inline constexpr Op<MatMulParams> kMatMul("MatMul");
}  // namespace op

// Gemm and MatMul in one form: for each index of `batch`,
//   y[m, n] = activation(alpha * sum over k of a[m, k] * b[k, n] + beta * bias[m, n] + residual)
// Strides are in elements, and 0 where an operand is broadcast. y and the residual are dense.
struct GemmShape {
  struct Strides {
    FixedDims batch;
    int64_t row = 0;
    int64_t column = 0;
  };

  FixedDims batch;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  Strides a;
  Strides b;
  // The same for every index of `batch`.
  Strides bias;
  float alpha = 1;
  float beta = 1;

  // If only `a` has batch axes, they are folded into m.
  static GemmShape Of(const Problem& problem);
};

}  // namespace strop
