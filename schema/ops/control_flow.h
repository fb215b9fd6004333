// If and Loop. Unlike ONNX's, their subgraphs are closed: values from outside come in as further
// inputs of the node, called captures.
//
//   If(condition, captures...) -> outputs...
//       then_branch, else_branch: (captures...) -> outputs...
//   Loop(trip count?, condition?, carried..., captures...) -> carried..., stacked...
//       body: (iteration, condition, carried..., captures...) -> condition, carried..., slices...
//
// `carried` counts Loop's carried values. Each stacked output joins one slice per
// iteration along a new first axis. The last `joined` of them join theirs along the first axis that
// the slices have, on which these may differ. A body's input types must hold in every iteration.
// The runtime runs these operators itself, between the stages of a plan, so they have no kernels.
#pragma once

#include <memory>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/graph/op_def.h"

namespace strop {

struct IfParams {
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;

  void Describe(Fields& fields) {
    fields.Require("then_branch", then_branch);
    fields.Require("else_branch", else_branch);
  }
};

struct LoopParams {
  std::shared_ptr<const Graph> body;
  int64_t carried = 0;
  int64_t joined = 0;

  // Takes the index of an output of the node.
  bool Joins(int64_t output) const { return 1 + output >= std::ssize(body->outputs()) - joined; }

  void Describe(Fields& fields) {
    fields.Require("body", body);
    fields.Require("carried", carried);
    fields.Add("joined", joined);
  }
};

namespace op {
inline constexpr Op<IfParams> kIf("If");
inline constexpr Op<LoopParams> kLoop("Loop");
}  // namespace op

// The inputs of Loop, and of its body, before the carried ones.
inline constexpr int kLoopControlInputs = 2;

using Subgraphs = std::vector<std::shared_ptr<const Graph>>;

bool HasSubgraphs(const Node& node);
// An If's branches, the `then` first, or a Loop's body. Other operators have none.
Subgraphs SubgraphsOf(const Params& params);
inline Subgraphs SubgraphsOf(const Node& node) {
  return HasSubgraphs(node) ? SubgraphsOf(node.params) : Subgraphs();
}
// The same parameters with other subgraphs, which are in the order of SubgraphsOf.
Params WithSubgraphs(Params params, Subgraphs subgraphs);

// The branch that an If is known to take; null if it is not known, or the node is no If.
const Graph* TakenBranch(const Node& node);

}  // namespace strop
