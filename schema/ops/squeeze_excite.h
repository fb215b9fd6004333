// SqueezeExcite(x, w1, b1, w2, b2): the gate of a squeeze-and-excite block, one number for each
// channel of each image.
//
//   y = outer(w2 * inner(w1 * mean(x) + b1) + b2)
//
// The mean is over all axes after the second, which have the size 1 in y. The weights are
// [outputs, inputs]. Multiplying x by the gate is left to a Mul, which can join a chain.
#pragma once

#include <array>

#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"

namespace strop {

struct SqueezeExciteParams {
  // Of the two layers.
  std::array<Activation, 2> activations;

  static constexpr int WeightsInput(int layer) { return 1 + 2 * layer; }
  static constexpr int BiasInput(int layer) { return 2 + 2 * layer; }

  void Describe(Fields& fields) {
    auto& [inner, outer] = activations;
    fields.OneOf("inner", inner.kind, Activation::kNames);
    fields.Add("inner_alpha", inner.alpha);
    fields.Add("inner_beta", inner.beta);
    fields.OneOf("outer", outer.kind, Activation::kNames);
    fields.Add("outer_alpha", outer.alpha);
    fields.Add("outer_beta", outer.beta);
  }
};

namespace op {
inline constexpr Op<SqueezeExciteParams> kSqueezeExcite("SqueezeExcite");
}  // namespace op

}  // namespace strop
