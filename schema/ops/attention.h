// Attention(q, k, v, mask?) = softmax(scale * q·kᵀ + mask) · v, over the last two axes:
//
//   q [..., L, D]   k [..., S, D]   v [..., S, Dv]   mask, broadcast to [..., L, S]
//
// The leading axes of q, k and v broadcast as in MatMul. With `causal`, query i sees keys 0 to i,
// whatever L and S are. A row that is masked with -inf throughout gives NaN, as Softmax does.
// This is the optimizer's fused node, not ONNX's operator of that name.
#pragma once

#include "schema/ops/problem.h"

namespace strop {

inline constexpr int kAttentionMaskInput = 3;

// Strides are in elements, and 0 where an operand is broadcast. The output is dense.
struct AttentionShape {
  Dims batch;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  // Along the axes of `batch`.
  Dims q_strides;
  Dims k_strides;
  Dims v_strides;
  Dims mask_strides;
  int64_t mask_query_stride = 0;
  int64_t mask_key_stride = 0;
  float scale = 1;
  bool causal = false;

  static AttentionShape Of(const Problem& problem);

  // How many of the first keys a query sees.
  int64_t VisibleKeys(int64_t query) const { return causal && query < keys ? query + 1 : keys; }
};

}  // namespace strop
