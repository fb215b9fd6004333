// One step of TFLite's integer LSTM, after its two GEMMs:
//
//   QuantizedLSTMCell(input sums, recurrent sums, memory) -> output, memory
//
// The sums are int32 and [batch, 4 * units], with the gates in the order below. The memory is int16
// and the output int8, both [batch, units]. An LSTM feeds its rounding errors back, so this one
// rounds exactly as LiteRT does, in fixed point.
#pragma once

#include <vector>

#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"

namespace strop {

struct QuantizedLstmCell {
  enum Gate : uint8_t { kInput, kForget, kCandidate, kOutput };
  static constexpr int kGates = 4;
  // Fixed-point formats. An int16 has kBits bits besides its sign. Of those, a gate's sum has
  // kGateIntegerBits before the point, and the memory (the cell state) at most kMostIntegerBits.
  static constexpr int kBits = 15;
  static constexpr int kGateIntegerBits = 3;
  static constexpr int kMostIntegerBits = 6;

  // See the three functions below.
  std::vector<float> multipliers;
  int64_t output_zero_point = 0;
  int64_t memory_integer_bits = 0;
  // The largest magnitude that the memory keeps, as stored. 0 for no limit.
  int64_t memory_limit = 0;

  // By gate: these rescale its input sum and its recurrent sum to the gate's fixed-point format.
  absl::Span<const float> input_multipliers() const { return {multipliers.data(), kGates}; }
  absl::Span<const float> recurrent_multipliers() const {
    return {multipliers.data() + kGates, kGates};
  }
  // Rescales output gate * tanh(memory), both without integer bits, to the output's scale.
  float output_multiplier() const { return multipliers.back(); }

  void Describe(Fields& fields) {
    fields.Require("multipliers", multipliers);
    fields.Require("output_zero_point", output_zero_point);
    fields.Require("memory_integer_bits", memory_integer_bits);
    fields.Require("memory_limit", memory_limit);
  }
};

namespace op {
inline constexpr Op<QuantizedLstmCell> kQuantizedLSTMCell("QuantizedLSTMCell");
}  // namespace op

void DefineQuantizedLstmCell(OpList& ops);

}  // namespace strop
