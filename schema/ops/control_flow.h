// If and Loop. Unlike ONNX's, their subgraphs are closed: values from outside come in as further
// inputs of the node, called captures.
//
//   If(condition, captures...) -> outputs...
//       then_branch, else_branch: (captures...) -> outputs...
//   Loop(trip count?, condition?, carried..., captures...) -> carried..., stacked...
//       body: (iteration, condition, carried..., captures...) -> condition, carried..., slices...
//
// The attribute `carried` counts Loop's carried values. Each stacked output joins one slice per
// iteration along a new first axis. A body's input types must hold in every iteration. The runtime
// runs these operators itself, between the stages of a plan, so they have no kernels.
#pragma once

#include <memory>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// The inputs of Loop, and of its body, before the carried ones.
inline constexpr int kLoopControlInputs = 2;

bool HasSubgraphs(const Node& node);
std::vector<const Graph*> SubgraphsOf(const Node& node);

inline const std::shared_ptr<const Graph>& Subgraph(const Attributes& attrs,
                                                    absl::string_view name) {
  return attrs.Get<std::shared_ptr<const Graph>>(name);
}

// The branch that an If is known to take; null if it is not known, or the node is no If.
const Graph* TakenBranch(const Node& node);

}  // namespace strop
