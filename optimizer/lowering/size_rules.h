// How a stage's sizes follow from those of its inputs: the first half of what binding does.
#pragma once

#include <memory>
#include <vector>

#include "schema/graph/problem.h"

namespace strop {

// A value that size rules read or make.
struct SizedValue {
  DataType type = DataType::kF32;
  // In the example. Only the dynamic axes may differ from it.
  Dims dims;
  uint32_t dynamic_axes = 0;
  // Set for a constant whose contents a rule reads.
  std::shared_ptr<const std::byte> constant;
};

// What binding does for one node whose sizes or result may vary.
struct SizeRule {
  enum class Kind : uint8_t {
    // Runs the node's shape rule.
    kInfer,
    // The same, and then computes its result: shape arithmetic, mostly.
    kEvaluate,
    // The rest hold what the example showed, and the compiled stage relies on. This one is kInfer
    // for
    // an Expand that was left out, since it repeated nothing.
    kExpectSameSizes,
    // For an If of which one branch was taken into the stage. Only the condition is an input.
    kExpectTrue,
    kExpectFalse,
  };

  Kind kind = Kind::kInfer;
  // For kInfer: an earlier rule that differs only in which values it reads, or -1. Networks repeat
  // their layers, and where the two read equal sizes, its result is this one's.
  int twin = -1;
  // In the graph that the stage was cut from.
  const Node* node = nullptr;
  // Indices into SizeRules::values; -1 for an omitted input.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // The example's problem, if evaluating it takes a kernel.
  std::shared_ptr<const Problem> problem;
};

struct SizeRules {
  // The stage's inputs come first.
  std::vector<SizedValue> values;
  std::vector<int> deciding_inputs;
  // False if all calls bind alike.
  bool is_dynamic = false;
  // In order.
  std::vector<SizeRule> rules;
  // By id of a value in the example's graph: its index in `values`, or -1.
  std::vector<int> index_of;
};

}  // namespace strop
