// Reading the QuantizeLinear and DequantizeLinear nodes around a float operator.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/passes/patch.h"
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

// The same with a scale and a zero point for each of `channels` along `axis`, or one for all.
struct DequantizedChannels {
  Value* stored;
  std::vector<double> scales;
  std::vector<double> zero_points;

  static std::optional<DequantizedChannels> Of(const Value* value, int64_t axis);
};

// The axis of a product's weights along which their scales may vary, and that of its output. Both
// are -1 if the weights are a vector.
struct ChannelAxes {
  int64_t weights;
  int64_t output;

  static ChannelAxes Of(const Node& layer);
};

// A Relu or a Clip.
std::optional<Activation> AsClamp(const Node& node);

// Null if the value is read twice, or is an output of the graph.
Node* OnlyReader(const Value* value);

// Whether the node only picks float32 elements, and is best run after quantizing them.
bool IsBetterAfterQuantizing(const Node& node);

// A QuantizeLinear with one positive scale and one zero point, and the activations that clamp
// before it, which become its range.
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
