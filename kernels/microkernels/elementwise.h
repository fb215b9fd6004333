// The arguments of the elementwise microkernels.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"

namespace strop::simd {

// An input that is either contiguous (`step` is 1) or one broadcast value (`step` is 0).
struct FloatRun {
  const float* data;
  int64_t step;
};

struct ByteRun {
  const uint8_t* data;
  int64_t step;
  ByteFormat format;
};

// In the order of ChainStep::Op.
enum class Arithmetic : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kPRelu,
  kNeg,
  kAbs,
  kSqrt,
  kReciprocal,
  kExp,
};

// Functions that take so many instructions that they have a microkernel apart from Arithmetic's,
// which a kernel list can leave out. The first four are in the order of ChainStep::Op.
enum class Transcendental : uint8_t { kLog, kErf, kSin, kCos, kSoftplus, kMish, kPow };

// y = (x - mean) * factor + bias. The three lists have a number for each row of the matrix if
// `by_row`, and else for each column.
struct Standardization {
  const float* means;
  const float* factors;
  const float* biases;
  bool by_row;
};

// The two input pixels that a linear interpolation blends, by index, and their weights.
struct BlendTaps {
  int32_t first;
  int32_t second;
  float first_weight;
  float second_weight;
};

}  // namespace strop::simd
