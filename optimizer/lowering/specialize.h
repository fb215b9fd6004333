// A stage at the sizes of one call, the example. Kernels and layouts are chosen for those, and then
// serve other sizes too.
#pragma once

#include <vector>

#include "optimizer/lowering/size_rules.h"
#include "optimizer/lowering/stages.h"
#include "schema/graph/inference.h"

namespace strop {

struct Example {
  // The nodes that become steps. Every size is a constant, and Value::dynamic_axes says which may
  // change. What binding computes has no producer here, and has its `contents`.
  Graph graph;
  // By node: a number that is the same for it in every example of the stage.
  std::vector<uint64_t> node_keys;
  SizeRules sizes;
};

// `inputs` need their data only if they are among the stage's deciding inputs.
absl::StatusOr<Example> Specialize(const Stage& stage, absl::Span<const SizedInput> inputs);

// The same for a graph's first stage, in which no data decides a size.
absl::StatusOr<Example> SpecializeFirst(const Stage& stage, absl::Span<const Dims> input_dims);

// A hash of the stage's operators, node names, types and fixed sizes.
uint64_t FingerprintOf(const Stage& stage);

}  // namespace strop
