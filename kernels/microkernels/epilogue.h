// The epilogue of a GEMM or convolution: what a microkernel does with its accumulators before it
// stores them. It adds the bias and the residual, and then activates or requantizes.
#pragma once

#include <cstdint>

namespace strop::simd {

// In the order of Activation::Kind.
enum class ActivationKind : uint8_t {
  kNone,
  kRelu,
  kClip,
  kLeakyRelu,
  kElu,
  kHardSigmoid,
  kHardSwish,
  kSigmoid,
  kTanh,
  kSilu,
  kGelu,
  kGeluTanh,
  // A convolution's ChannelSlopes.
  kPRelu,
};

struct ActivationArgs {
  ActivationKind kind;
  float alpha;
  float beta;
  // For kPRelu. Element i of a row has the slope i % `period`, so a row is a part of one pixel, or
  // whole pixels. They must be readable to the end of a vector.
  int32_t period;
  const float* slopes;
};

// Results are clamped to low..high while still in registers, which covers Relu and Clip. Any other
// activation is a second pass over the stored tile, except for kPRelu in x86's GEMM.
struct FloatEpilogue {
  float low;
  float high;
  ActivationArgs activation;
};

// Quantizes as Saturation::Apply does: round(clamp(x, low, high)) + zero_point. So the bounds here
// have the zero point subtracted.
struct Rounding {
  float low;
  float high;
  int32_t zero_point;
};

// Adding this rounds a number below 2^22 to a whole one, ties to even, and leaves it in the low
// bits.
inline constexpr float kRoundingShift = 12582912;

// The same Rounding in fewer instructions: add `shift`, take the low 16 bits, and narrow those to
// 8 with saturation.
struct Narrowing {
  // What it takes besides. First the clamp, if the bounds are not the type's or if a value could
  // overflow 16 bits.
  static constexpr uint32_t kClamp = 1;
  // The rest of an odd zero point, which in `shift` would send ties to odd numbers.
  static constexpr uint32_t kAddOne = 2;
  static constexpr uint32_t kUnsigned = 4;

  float shift;
  uint32_t steps;
};

// The same on x86, whose packing instructions saturate: round, narrow to int16, add `minus_low`,
// narrow to uint8, limit to `range` and add `least`. Each number is repeated to fill 32 bits.
struct Packing {
  uint32_t minus_low;
  uint32_t range;
  uint32_t least;
  // Whether a number may not fit int32, and so must first be limited to `high`.
  bool may_overflow;
  float high;
};

// How to subtract the zero point from an int8 or uint8: read it as unsigned, and compute (byte ^
// flip) - zero. int8 has a flip of 128, and 128 added to its zero point, so that one loop serves
// both types.
struct ByteFormat {
  int32_t flip;
  int32_t zero;
};

// Requantizes int32 accumulators to 8 bits. The kinds are: store the accumulator as it is; scale
// and round it; or scale it and add a residual, with or without rounding in between.
struct IntegerEpilogue {
  enum class Kind : uint8_t { kAccumulator, kScaled, kRoundedSum, kScaledSum };
  Kind kind;
  Rounding output;
  // For kScaled.
  Narrowing narrowing;
  // For the last rounding: `sum_output` if there is a residual.
  Packing packing;
  // The rest is for adding a residual. `output.zero_point` then has the zero point of the sum's
  // first operand subtracted already.
  float sum_multipliers[2];
  ByteFormat residual;
  Rounding sum_output;
};

// Everything that one microkernel call needs to finish its accumulators and store them.
struct Epilogue {
  // By output channel: int32 or float, but f16 for an f16 depthwise convolution. It and
  // `multipliers` must be readable to the end of a whole vector.
  const void* bias;
  const float* multipliers;
  // Added to the result, unless null. It has the layout of `output`, and may be the same memory.
  const char* residual;
  char* output;
  FloatEpilogue floats;
  const IntegerEpilogue* integers;
};

}  // namespace strop::simd
