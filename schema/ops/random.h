// RandomNormalLike and RandomUniformLike. Every run draws new numbers. With a `seed`, each session
// draws the same ones, which are not those of any other runtime.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct RandomParams {
  // By default, the input's.
  std::optional<DataType> dtype;
  std::optional<float> seed;

  void Describe(Fields& fields) {
    fields.Add("dtype", dtype);
    fields.Add("seed", seed);
  }
};

struct RandomNormalParams {
  float mean = 0;
  float scale = 1;
  RandomParams random;

  void Describe(Fields& fields) {
    fields.Add("mean", mean);
    fields.Add("scale", scale);
    fields.Include(random);
  }
};

struct RandomUniformParams {
  float low = 0;
  float high = 1;
  RandomParams random;

  void Describe(Fields& fields) {
    fields.Add("low", low);
    fields.Add("high", high);
    fields.Include(random);
  }
};

namespace op {
inline constexpr Op<RandomNormalParams> kRandomNormalLike("RandomNormalLike", OnnxSince{1});
inline constexpr Op<RandomUniformParams> kRandomUniformLike("RandomUniformLike", OnnxSince{1});
}  // namespace op

// Such a node is neither constant-folded nor merged with an equal one.
inline bool DrawsRandomNumbers(const OpDef& op) {
  return op.id == op::kRandomNormalLike || op.id == op::kRandomUniformLike;
}

}  // namespace strop
