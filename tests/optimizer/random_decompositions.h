#pragma once

#include "tests/optimizer/random_wiring.h"

namespace strop {

// Operators as exporters decompose them, each in a random one of its forms and now and then wrong.
class RandomDecompositions : protected RandomWiring {
 public:
  // Layer norm, or RMS norm.
  Value* DecomposedNorm(Value* x);
  Value* Softmax(Value* x);
  Value* Attention(Value* x);
  Value* CastAround(Value* x);
  // An If whose condition is a constant, follows from sizes, or comes at run time.
  Value* Branch(Value* x);
  // PyTorch's expand(), with its arithmetic on shapes.
  Value* Broadcast(Value* x);
  // Rows of a table, shaped like x: looked up, or picked by a one-hot GEMM.
  Value* Embedding(Value* x);

 protected:
  using RandomWiring::RandomWiring;

  // `same` stands where x appears for the second time.
  Value* DecomposedGelu(Value* x, Value* same);
  Value* DecomposedSilu(Value* x, Value* same);
  Value* DecomposedHardSwish(Value* x, Value* same);
  Value* Cast(Value* x, DataType type);

 private:
  Value* Square(Value* x);
  Value* InverseRoot(Value* x);
  Value* KeptReduction(absl::string_view op, Value* x, const Dims& axes);
  Value* Scaled(Value* x, double scale);
  Value* TransposedKeys(Value* keys);
  Value* HeadsAndRowsSwapped(Value* x);
  Value* Rotated(Value* x);
  Value* RepeatedHeads(Value* x, const Dims& repeated);
  Value* Masked(Value* scores);
  Value* CausallyMasked(Value* scores);
};

}  // namespace strop
