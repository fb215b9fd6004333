#include "optimizer/lowering/specialize.h"

#include "kernels/evaluate.h"
#include "schema/graph/copier.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/movement/rearranging.h"
#include "schema/support/memory_budget.h"

namespace strop {
namespace {

absl::Status CopyFolding(const Graph& source, GraphCopier& copier, Graph& target,
                         SharedFolds* folds);

absl::StatusOr<std::vector<Value*>> InlineBranch(const Node& node, const Graph& branch,
                                                 Graph& target, SharedFolds* folds) {
  GraphCopier copier(branch, target);
  for (size_t i = 0; i < branch.inputs().size(); ++i) {
    copier.Map(branch.inputs()[i].value, node.inputs[1 + i]);
  }
  STROP_RETURN_IF_ERROR(CopyFolding(branch, copier, target, folds));
  std::vector<Value*> outputs;
  for (const Port& port : branch.outputs()) outputs.push_back(copier.CopyOf(port.value));
  return outputs;
}

absl::Status CopyFolding(const Graph& source, GraphCopier& copier, Graph& target,
                         SharedFolds* folds) {
  for (const Node& node : source.nodes()) {
    STROP_ASSIGN_OR_RETURN(const Node* copy, copier.CopyNode(node));
    std::vector<Value*> outputs = copy->outputs;
    if (const Graph* branch = TakenBranch(*copy)) {
      STROP_ASSIGN_OR_RETURN(outputs, InlineBranch(*copy, *branch, target, folds));
    } else if (copy->Is(op::kExpand) && copy->output()->dims() &&
               copy->output()->dims() == copy->input(0)->dims()) {
      outputs = {copy->input(0)};
    } else if (CanFold(*copy)) {
      STROP_ASSIGN_OR_RETURN(const std::vector<Constant> constants,
                             folds != nullptr ? folds->Fold(*copy) : Fold(*copy));
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i] = target.AddConstant(constants[i], outputs[i]->name);
      }
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) copier.Map(node.outputs[i], outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Constant>> SharedFolds::Fold(const Node& node) {
  std::string key = absl::StrCat(node.op->name(), " ", node.outputs.size());
  Entry entry;
  for (const Value* input : node.inputs) {
    key += '|';
    if (input == nullptr) continue;
    if (!input->constant || input->constant.belongs_to_plan()) return strop::Fold(node);
    absl::StrAppend(&key, reinterpret_cast<uintptr_t>(input->constant.identity()),
                    ToString(input->constant.dims()));
    entry.inputs.push_back(input->constant);
  }
  key += node.params.Key();
  if (const auto known = entries_.find(key); known != entries_.end()) return known->second.outputs;
  const BudgetScope for_every_plan(BudgetScope::Whole());
  STROP_ASSIGN_OR_RETURN(entry.outputs, strop::Fold(node));
  return entries_.emplace(std::move(key), std::move(entry)).first->second.outputs;
}

absl::StatusOr<Graph> Specialize(const Graph& graph, absl::Span<const KnownInput> inputs,
                                 SharedFolds* folds) {
  Graph special;
  GraphCopier copier(graph, special);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs()[i];
    STROP_RETURN_IF_ERROR(CheckInputDims(port, inputs[i].dims));
    TensorType type = port.type;
    type.shape = ToShape(inputs[i].dims);
    STROP_ASSIGN_OR_RETURN(Value * value, special.AddInput(port.name, std::move(type)));
    copier.Map(port.value, inputs[i].contents ? special.AddConstant(inputs[i].contents) : value);
  }
  STROP_RETURN_IF_ERROR(CopyFolding(graph, copier, special, folds));
  for (const Port& port : graph.outputs()) special.AddOutput(port.name, copier.CopyOf(port.value));
  special.RemoveDeadNodes();
  return special;
}

}  // namespace strop
