// Which nodes of a float graph will run on integers, and which values are rounded for them.
#pragma once

#include <vector>

#include "schema/graph/graph.h"
#include "schema/support/hash_table.h"

namespace strop {

// What a tensor has been seen to hold, and 0, which padding needs.
struct Range {
  float min = 0;
  float max = 0;
  bool finite = true;

  void Include(const Tensor& floats);
  friend bool operator==(const Range&, const Range&) = default;
};

// How a range is spread over uint8.
struct Uint8Params {
  float scale = 1;
  int32_t zero_point = 0;

  static Uint8Params Over(const Range& range);
  friend bool operator==(const Uint8Params&, const Uint8Params&) = default;
};

using NodeSet = HashSet<const Node*>;
using ValueSet = HashSet<const Value*>;
using Ranges = HashMap<const Value*, Range>;

// A convolution or matrix product with constant float32 weights and bias.
bool IsQuantizableConvOrGemm(const Node& node);

// Everything whose range Place() may ask for.
std::vector<const Value*> ValuesToMeasure(const Graph& graph);

// Every product runs on integers unless it is to stay in float. A light operator does only on the
// way from one product to another, so whatever follows the last product keeps all its digits.
struct QuantizationPlan {
  NodeSet integer_nodes;
  // The values that integer nodes read as bytes, products' weights apart.
  HashMap<const Value*, Uint8Params> params;
  // In the graph's order, the values that lose digits: weights, and those of `grids` that are not
  // just moved from another.
  std::vector<const Value*> roundings;
};

QuantizationPlan PlanQuantization(const Graph& graph, const Ranges& ranges,
                                  const NodeSet& float_nodes);

}  // namespace strop
