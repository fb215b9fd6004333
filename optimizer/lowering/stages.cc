#include "optimizer/lowering/stages.h"

#include <algorithm>

#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

bool IsStatic(const Node& node) {
  return node.awaited_inputs.empty() && !HasSubgraphs(node) &&
         std::ranges::all_of(node.outputs, [](const Value* v) { return v->dims().has_value(); });
}

class StageCutter {
 public:
  explicit StageCutter(const Graph& graph)
      : graph_(graph),
        to_head_(graph, stages_.head),
        to_tail_(graph, stages_.tail.emplace()),
        late_(graph.value_count()),
        crossing_index_(graph.value_count(), -1) {}

  absl::StatusOr<Stages> Cut() && {
    for (const Port& port : graph_.inputs()) {
      STROP_ASSIGN_OR_RETURN(Value * input, stages_.head.AddInput(port.name, port.type));
      to_head_.Map(port.value, input);
    }
    for (const Node& node : graph_.nodes()) STROP_RETURN_IF_ERROR(Place(node));
    for (const Port& port : graph_.outputs()) CrossIfEarly(port.value);
    STROP_RETURN_IF_ERROR(BuildTail());
    return std::move(stages_);
  }

 private:
  absl::Status Place(const Node& node) {
    const bool ready = std::ranges::none_of(
        node.inputs, [&](const Value* input) { return input != nullptr && late_[input->id]; });
    if (ready && IsStatic(node)) return to_head_.CopyNode(node).status();

    for (const Value* output : node.outputs) late_[output->id] = true;
    if (ready && HasSubgraphs(node)) {
      AddControl(node);
      return absl::OkStatus();
    }
    if (ready && node.awaited_inputs.empty()) {
      return Unsupported(node.Describe(), ": the size of its output is too large to work out");
    }
    tail_nodes_.push_back(&node);
    for (const Value* input : node.inputs) CrossIfEarly(input);
    return absl::OkStatus();
  }

  void AddControl(const Node& node) {
    ControlNode& control =
        stages_.controls.emplace_back(ControlNode{node.name, node.op, node.params, node.sources});
    for (const Value* input : node.inputs) control.inputs.push_back(input ? Cross(input) : -1);
    for (const Value* output : node.outputs) {
      control.output_types.push_back(output->type.element);
      control_outputs_.push_back(output);
    }
  }

  // Makes the value an output of the head, and returns its index there.
  int Cross(const Value* value) {
    int& index = crossing_index_[value->id];
    if (index < 0) {
      index = static_cast<int>(crossing_.size());
      crossing_.push_back(value);
      stages_.head.AddOutput(value->name, to_head_.CopyOf(value));
    }
    return index;
  }

  void CrossIfEarly(const Value* value) {
    if (value != nullptr && !value->constant && !late_[value->id]) Cross(value);
  }

  absl::Status BuildTail() {
    Graph& tail = *stages_.tail;
    for (const auto* values : {&crossing_, &control_outputs_}) {
      for (const Value* value : *values) {
        crossing_index_[value->id] = static_cast<int>(tail.inputs().size());
        STROP_ASSIGN_OR_RETURN(Value * input, tail.AddInput(value->name, value->type));
        if (!value->constant) to_tail_.Map(value, input);
      }
    }
    std::vector<int>& deciding = stages_.deciding_inputs;
    for (const Node* node : tail_nodes_) {
      STROP_RETURN_IF_ERROR(to_tail_.CopyNode(*node).status());
      for (const int awaited : node->awaited_inputs) {
        const int index = crossing_index_[node->inputs[awaited]->id];
        if (index >= 0 && std::ranges::count(deciding, index) == 0) deciding.push_back(index);
      }
    }
    for (const Port& port : graph_.outputs())
      tail.AddOutput(port.name, to_tail_.CopyOf(port.value));
    return absl::OkStatus();
  }

  const Graph& graph_;
  Stages stages_;
  GraphCopier to_head_;
  GraphCopier to_tail_;
  // By value id: whether it is computed after the head.
  std::vector<bool> late_;
  // By value id: its index among the tail's inputs, or -1.
  std::vector<int> crossing_index_;
  std::vector<const Value*> crossing_;
  std::vector<const Value*> control_outputs_;
  std::vector<const Node*> tail_nodes_;
};

}  // namespace

absl::StatusOr<Stages> CutIntoStages(Graph graph) {
  if (std::ranges::all_of(graph.nodes(), IsStatic)) return Stages{.head = std::move(graph)};
  return StageCutter(graph).Cut();
}

}  // namespace strop
