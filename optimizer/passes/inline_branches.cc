// Control flow simplification: inlines an If with a constant condition, and propagates constants
// into subgraphs.
#include <algorithm>

#include "optimizer/passes/passes.h"
#include "optimizer/passes/subgraph_interfaces.h"
#include "schema/graph/copier.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

// If(true, captures...) = then_branch(captures...)
void InlineTakenBranch(Node& node, Patch& patch) {
  const Graph* branch = TakenBranch(node);
  if (branch == nullptr) return;
  GraphCopier copier(*branch, patch.graph());
  for (size_t i = 0; i < branch->inputs().size(); ++i) {
    copier.Map(branch->inputs()[i].value, node.inputs[1 + i]);
  }
  for (const Node& inner : branch->nodes()) {
    std::vector<Value*> inputs;
    inputs.reserve(inner.inputs.size());
    for (const Value* input : inner.inputs) inputs.push_back(copier.CopyOf(input));
    patch.SetOrigin(inner.name, inner.sources);
    const std::vector<Value*> outputs = patch.AddWithOutputs(
        static_cast<int>(inner.outputs.size()), inner.op->id, std::move(inputs), inner.params);
    for (size_t i = 0; i < outputs.size(); ++i) copier.Map(inner.outputs[i], outputs[i]);
  }
  std::vector<Value*> results;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    results.push_back(copier.CopyOf(branch->outputs()[i].value));
  }
  patch.Replace(std::move(results));
}

// A copy of the subgraph, whose last inputs correspond to `captures`, with the constant ones turned
// into constants of its own.
absl::StatusOr<Graph> WithConstantsInside(const Graph& subgraph,
                                          absl::Span<Value* const> captures) {
  Graph copy;
  GraphCopier copier(subgraph, copy);
  const size_t first = subgraph.inputs().size() - captures.size();
  for (size_t i = 0; i < subgraph.inputs().size(); ++i) {
    const Port& port = subgraph.inputs()[i];
    if (i >= first && captures[i - first]->constant) {
      copier.Map(port.value, copy.AddConstant(captures[i - first]->constant, port.name));
    } else {
      STROP_ASSIGN_OR_RETURN(Value * input, copy.AddInput(port.name, port.type));
      copier.Map(port.value, input);
    }
  }
  for (const Node& node : subgraph.nodes()) STROP_RETURN_IF_ERROR(copier.CopyNode(node).status());
  for (const Port& port : subgraph.outputs()) copy.AddOutput(port.name, copier.CopyOf(port.value));
  return copy;
}

// Moves captured constants into the subgraphs of an If or Loop, where they can be folded and
// prepacked.
void MoveConstantsInside(Node& node, Patch& patch) {
  if (!node.Is(op::kIf) && !node.Is(op::kLoop)) return;
  const size_t first =
      node.Is(op::kIf) ? 1 : kLoopControlInputs + node.params.Get<LoopParams>().carried;
  if (first >= node.inputs.size()) return;
  const absl::Span<Value* const> captures = absl::MakeConstSpan(node.inputs).subspan(first);
  std::vector<Value*> inputs(node.inputs.begin(), node.inputs.end() - std::ssize(captures));
  std::ranges::copy_if(captures, std::back_inserter(inputs),
                       [](const Value* capture) { return !capture->constant; });
  if (inputs.size() == node.inputs.size()) return;

  Subgraphs subgraphs = SubgraphsOf(node);
  for (auto& subgraph : subgraphs) {
    absl::StatusOr<Graph> changed = WithConstantsInside(*subgraph, captures);
    if (!changed.ok()) return patch.Decline(changed.status().message());
    subgraph = std::make_shared<const Graph>(*std::move(changed));
  }
  patch.Replace(
      patch.Rebuild(node, std::move(inputs), WithSubgraphs(node.params, std::move(subgraphs))));
}

}  // namespace

Pass InlineBranchesPass() {
  return {"inline-branches",
          "known branches inlined, or the inputs of subgraphs simplified",
          {InlineTakenBranch, TrimLoop, TrimIf, MoveConstantsInside, PassShapesInside}};
}

}  // namespace strop
