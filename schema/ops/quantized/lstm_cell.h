// One step of TFLite's integer LSTM, after its two matrix products:
//
//   QuantizedLSTMCell(input sums, recurrent sums, memory) -> output, memory
//
// The sums are int32 and [batch, 4 * units], with the gates in the order below. The memory is int16
// and the output int8, both [batch, units]. An LSTM feeds its rounding errors back, so this one
// rounds exactly as LiteRT does, in fixed point.
#pragma once

#include <array>

#include "schema/ops/op_def.h"

namespace strop {

inline constexpr absl::string_view kQuantizedLstmCell = "QuantizedLSTMCell";

struct QuantizedLstmCell {
  enum Gate : uint8_t { kInput, kForget, kCandidate, kOutput };
  static constexpr int kGates = 4;
  // An int16 has this many bits besides its sign. So many of them are before the point in a gate's
  // sum, and at most so many in the memory.
  static constexpr int kBits = 15;
  static constexpr int kGateIntegerBits = 3;
  static constexpr int kMostIntegerBits = 6;

  // By gate: from each sum to the gate's format.
  std::array<float, kGates> input_multipliers{};
  std::array<float, kGates> recurrent_multipliers{};
  // From the product of two pure fractions to the output.
  float output_multiplier = 0;
  int64_t output_zero_point = 0;
  int64_t memory_integer_bits = 0;
  // The largest magnitude that the memory keeps, as stored. 0 for no limit.
  int64_t memory_limit = 0;

  // Allocates, so kernels call it when they prepare.
  static QuantizedLstmCell From(const Attributes& attrs);
  Attributes ToAttributes() const;
};

void DefineQuantizedLstmCell(OpList& ops);

}  // namespace strop
