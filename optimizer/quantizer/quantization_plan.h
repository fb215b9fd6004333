// Chooses the nodes of a float graph that will run on integers, and the scale and zero point of
// each tensor that they read.
#pragma once

#include <vector>

#include "schema/graph/graph.h"
#include "schema/support/hash_table.h"

namespace strop {

// The min-max range that calibration saw in a tensor. It always includes 0, which padding needs.
struct Range {
  float min = 0;
  float max = 0;
  bool finite = true;

  void Include(const Tensor& floats);
  friend bool operator==(const Range&, const Range&) = default;
};

// Asymmetric per-tensor quantization to uint8: real = scale * (stored - zero_point).
struct Uint8Params {
  float scale = 1;
  int32_t zero_point = 0;

  static Uint8Params Over(const Range& range);
  friend bool operator==(const Uint8Params&, const Uint8Params&) = default;
};

using NodeSet = HashSet<const Node*>;
using ValueSet = HashSet<const Value*>;
using Ranges = HashMap<const Value*, Range>;

// A convolution or GEMM with constant float32 weights and bias.
bool IsQuantizableConvOrGemm(const Node& node);

// The values to calibrate: all whose range PlanQuantization() may need.
std::vector<const Value*> ValuesToMeasure(const Graph& graph);

// Every convolution and GEMM runs on integers unless it is kept in float. Other operators do only
// between two of those, so whatever follows the last layer keeps float precision.
struct QuantizationPlan {
  NodeSet integer_nodes;
  // The scale and zero point of each value that integer nodes read, weights excepted.
  HashMap<const Value*, Uint8Params> params;
  // The values that lose precision, in the graph's order: weights, and those of `params` that are
  // not merely moved from another quantized value.
  std::vector<const Value*> roundings;
};

QuantizationPlan PlanQuantization(const Graph& graph, const Ranges& ranges,
                                  const NodeSet& float_nodes);

}  // namespace strop
