// Pattern matching for QDQ fusion: the DequantizeLinear and QuantizeLinear nodes around a float
// operator.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/passes/patch.h"
#include "schema/ops/activation.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {

// A value that a DequantizeLinear makes from `stored`, with one positive scale and one zero point.
struct Dequantized {
  Node* node;
  Value* stored;
  float scale;
  int32_t zero_point;

  static std::optional<Dequantized> Of(const Value* value);
};

// The same with per-channel scales and zero points along `axis`. A list has one element if all
// channels agree.
struct DequantizedChannels {
  Value* stored;
  std::vector<double> scales;
  std::vector<double> zero_points;

  static std::optional<DequantizedChannels> Of(const Value* value, int64_t axis);
};

// The output-channel axis in the weights of a convolution or GEMM, and in its output. Both are -1
// if the weights are a vector.
struct ChannelAxes {
  int64_t weights;
  int64_t output;

  static ChannelAxes Of(const Node& layer);
};

// The node's activation, if it is a Relu or a Clip.
std::optional<Activation> AsClamp(const Node& node);

// Null if the value is read twice, or is an output of the graph.
Node* OnlyReader(const Value* value);

// Whether the node only selects or moves float32 elements, and is cheaper on quantized ones.
bool IsBetterAfterQuantizing(const Node& node);

// A per-tensor QuantizeLinear with a positive scale, and any Relu or Clip nodes before it, which
// narrow its saturation range.
struct Quantizing {
  // What is quantized, before those activations.
  Value* source;
  std::vector<Node*> clamps;
  float scale;
  Saturation saturation;

  static std::optional<Quantizing> Of(const Node& node);
  // Consumes the source's producer, then the activations.
  void ConsumeInto(Patch& patch) const;
};

// A float32 constant, also one that is still behind a DequantizeLinear. Empty otherwise.
Constant RealConstant(const Value* value);

}  // namespace strop
