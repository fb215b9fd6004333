// The tests in this folder cover the code that back ends share. Comparing back ends cannot show a
// fault there, so the expected values are worked out by hand from the operators' definitions.
#pragma once

#include <utility>

#include "schema/graph/problem.h"
#include "schema/ops/registry.h"
#include "tests/support/testing.h"

namespace strop {

// One node whose inputs are all constants.
inline Problem ProblemOn(absl::string_view op, const OpInputs& inputs, const Attributes& attrs = {},
                         int output_count = 1) {
  Graph graph;
  NamedNodeSpec spec{.op = op, .attrs = attrs, .output_count = output_count, .name = "test"};
  for (const auto& input : inputs) {
    spec.inputs.push_back(input ? graph.AddConstant(*input) : nullptr);
  }
  return Problem::Of(*Must(AddNamedNode(graph, std::move(spec))));
}

}  // namespace strop
