// Attention(q, k, v, mask?) = softmax(scale * q·kᵀ + mask) · v, over the last two axes:
//
//   q [..., L, D]   k [..., S, D]   v [..., S, Dv]   mask, broadcast to [..., L, S]
//
// The leading axes of all four broadcast as in MatMul. With `causal`, query i sees keys 0 to i,
// whatever L and S are. A row that is masked with -inf throughout gives NaN, as Softmax does; with
// `clears_nan`, weights that are NaN become 0. Bits 0 to 3 of `interleaved` say that q, k, v or the
// output has its heads after its rows, [..., L, heads, D], which is how projections give them.
// This is the optimizer's fused node, not ONNX's operator of that name.
#pragma once

#include "schema/ops/problem.h"

namespace strop {

inline constexpr int kAttentionMaskInput = 3;
inline constexpr int kInterleavedOutputBit = 3;

// Strides are in elements, and 0 where an operand is broadcast.
struct AttentionShape {
  struct Strides {
    Dims batch;
    int64_t row = 0;
    // 1, except in the mask.
    int64_t column = 0;

    int64_t RowAt(DimSpan index, int64_t place) const {
      return OffsetOf(index, batch) + place * row;
    }
  };

  Dims batch;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  Strides q;
  Strides k;
  Strides v;
  Strides mask;
  Strides y;
  float scale = 1;
  bool causal = false;
  bool clears_nan = false;

  static AttentionShape Of(const Problem& problem);

  // How many of the first keys a query sees.
  int64_t VisibleKeys(int64_t query) const { return causal && query < keys ? query + 1 : keys; }
};

}  // namespace strop
