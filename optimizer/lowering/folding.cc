#include "optimizer/lowering/folding.h"

#include <algorithm>

#include "kernels/evaluate.h"
#include "schema/graph/copier.h"
#include "schema/graph/inference.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/movement/rearranging.h"

namespace strop {
namespace {

using Captures = absl::Span<Value* const>;

// They are the last inputs both of the node and of its subgraphs.
Captures CapturesOf(const Node& node) {
  const LoopParams* loop = node.As(op::kLoop);
  const size_t first = loop != nullptr ? kLoopControlInputs + loop->carried : 1;
  return Captures(node.inputs).subspan(std::min(first, node.inputs.size()));
}

// A target shape that can vary has to be checked at each binding, even where all valid ones give
// the same result.
bool ExpandsNothing(const Node& node) {
  if (!node.Is(op::kExpand)) return false;
  const std::optional<Shape> target = KnownElements(*node.input(1));
  return target && ToDims(*target) && node.output()->dims() &&
         node.output()->dims() == node.input(0)->dims();
}

bool HasWorkToFold(const Graph& graph, Captures captures) {
  const auto is_foldable = [](const Node& node) {
    for (const auto& inner : SubgraphsOf(node)) {
      if (HasWorkToFold(*inner, CapturesOf(node))) return true;
    }
    return TakenBranch(node) != nullptr || ExpandsNothing(node) || CanFold(node);
  };
  return std::ranges::any_of(captures,
                             [](const Value* v) { return static_cast<bool>(v->constant); }) ||
         std::ranges::any_of(graph.nodes(), is_foldable);
}

absl::StatusOr<std::shared_ptr<const Graph>> Folded(const std::shared_ptr<const Graph>& graph,
                                                    Captures captures);

absl::Status CopyFolding(const Graph& source, GraphCopier& copier, Graph& target) {
  for (const Node& node : source.nodes()) {
    STROP_ASSIGN_OR_RETURN(Node * copy, copier.CopyNode(node));
    std::vector<Value*> outputs = copy->outputs;
    if (const Graph* branch = TakenBranch(*copy)) {
      GraphCopier inliner(*branch, target);
      for (size_t i = 0; i < branch->inputs().size(); ++i) {
        inliner.Map(branch->inputs()[i].value, copy->inputs[1 + i]);
      }
      STROP_RETURN_IF_ERROR(CopyFolding(*branch, inliner, target));
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i] = inliner.CopyOf(branch->outputs()[i].value);
      }
    } else if (Subgraphs subgraphs = SubgraphsOf(*copy); !subgraphs.empty()) {
      // A fault in a subgraph is an error only in a run that enters it.
      for (auto& inner : subgraphs) inner = Folded(inner, CapturesOf(*copy)).value_or(inner);
      copy->params = WithSubgraphs(copy->params, std::move(subgraphs));
    } else if (ExpandsNothing(*copy)) {
      outputs = {copy->input(0)};
    } else if (CanFold(*copy)) {
      STROP_ASSIGN_OR_RETURN(const std::vector<Constant> constants, Fold(*copy));
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i] = target.AddConstant(constants[i], outputs[i]->name);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) copier.Map(node.outputs[i], outputs[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Graph>> Folded(const std::shared_ptr<const Graph>& graph,
                                                    Captures captures) {
  if (!HasWorkToFold(*graph, captures)) return graph;
  auto folded = std::make_shared<Graph>();
  GraphCopier copier(*graph, *folded);
  const size_t first_capture = graph->inputs().size() - captures.size();
  for (size_t i = 0; i < graph->inputs().size(); ++i) {
    const Port& port = graph->inputs()[i];
    STROP_ASSIGN_OR_RETURN(Value * input, folded->AddInput(port.name, port.type));
    if (i >= first_capture && captures[i - first_capture]->constant) {
      input = folded->AddConstant(captures[i - first_capture]->constant, port.name);
    }
    copier.Map(port.value, input);
  }
  STROP_RETURN_IF_ERROR(CopyFolding(*graph, copier, *folded));
  for (const Port& port : graph->outputs()) folded->AddOutput(port.name, copier.CopyOf(port.value));
  folded->RemoveDeadNodes();
  return folded;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Graph>> WithConstantsFolded(
    const std::shared_ptr<const Graph>& graph) {
  return Folded(graph, {});
}

}  // namespace strop
