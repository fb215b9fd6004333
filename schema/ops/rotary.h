// Rotary embedding, which turns pairs of elements along the last axis by angles that depend on a
// token's position. It is not ONNX's operator of that name, which knows about heads.
//
//   RotaryEmbedding(x [..., D], cos, sin, positions?)      (a, b) -> (a cos - b sin, b cos + a sin)
//
// With `positions` [...], cos and sin are tables [positions, n], and a position outside them is an
// error. Without, they are [..., n]. The leading axes broadcast. The first 2n elements are turned,
// and the rest copied. A pair is two neighbours if `interleaved`, and else n apart.
//
// With `per_element` the first n are turned, and each element of a pair has its own cos and sin.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct RotaryParams {
  bool interleaved = false;
  bool per_element = false;

  void Describe(Fields& fields) {
    fields.Add("interleaved", interleaved);
    fields.Add("per_element", per_element);
  }
};

namespace op {
inline constexpr Op<RotaryParams> kRotaryEmbedding("RotaryEmbedding");
}  // namespace op

inline constexpr int kRotaryPositionsInput = 3;

}  // namespace strop
