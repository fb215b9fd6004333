#include "runtime/diagnosis/plan_graph.h"

#include <algorithm>
#include <map>

namespace strop {
namespace {

// Where a tensor comes from: a node, an input of the model, or neither.
struct Provenance {
  int node = PlannedNode::kNone;
  int model_input = -1;
};

class Wirer {
 public:
  explicit Wirer(const Plan& first) : outermost_(*first.graph) {
    std::vector<Provenance>& registers = RegistersOf(outermost_);
    for (int i = 0; i < std::ssize(outermost_.graph->inputs()); ++i) registers[i].model_input = i;
  }

  void Add(const Plan& plan) {
    const StagedGraph& graph = *plan.graph;
    const WiredStage& stage = graph.stages[plan.stage];
    std::vector<Provenance>& registers = RegistersOf(graph);
    first_node_ = static_cast<int>(nodes_.size());
    if (plan.stage > 0) FinishControls(graph, plan.stage - 1);
    slot_writers_.assign(plan.program.slots.size(), {});
    for (size_t i = 0; i < stage.inputs.size(); ++i) slot_writers_[i] = registers[stage.inputs[i]];
    value_makers_.clear();
    for (const Step& step : plan.program.steps) AddStep(step);

    Register next = stage.first_output;
    for (const ProgramOutput& output : plan.program.outputs) {
      registers[next++] = slot_writers_[output.slot];
    }
    for (const ControlStep& control : stage.controls) PassToSubgraphs(control, registers);
  }

  std::vector<PlannedNode> Finish() && {
    const std::vector<Provenance>& registers = RegistersOf(outermost_);
    FinishControls(outermost_, outermost_.stages.size() - 1);
    for (int i = 0; i < std::ssize(outermost_.outputs); ++i) {
      const int node = registers[outermost_.outputs[i]].node;
      if (node >= 0) nodes_[node].model_outputs.push_back(i);
    }
    return std::move(nodes_);
  }

 private:
  std::vector<Provenance>& RegistersOf(const StagedGraph& graph) {
    return registers_.try_emplace(&graph, graph.reads.size()).first->second;
  }

  // The results of subgraphs come from whatever ran last in them.
  void FinishControls(const StagedGraph& graph, size_t stage) {
    for (const ControlStep& control : graph.stages[stage].controls) {
      std::fill_n(RegistersOf(graph).begin() + control.first_output, control.node->outputs.size(),
                  Provenance{static_cast<int>(nodes_.size()) - 1});
    }
  }

  // Views share a slot, so its writer is the source only of a conversion or an argument.
  Provenance SourceOf(int value, int slot) const {
    if (slot < 0) return {};
    const Provenance& writer = slot_writers_[slot];
    if (writer.node >= first_node_) {
      const Step& step = *nodes_[writer.node].step;
      if (ConvertsLayout(step) && step.reads.front() == value) return writer;
    }
    const auto maker = value_makers_.find(value);
    return maker != value_makers_.end() ? Provenance{maker->second} : writer;
  }

  void AddStep(const Step& step) {
    const auto index = static_cast<int>(nodes_.size());
    const bool is_view = step.outputs.empty();
    const std::vector<int> slots = is_view ? std::vector{step.makes.front().slot} : step.inputs;
    PlannedNode node{&step};
    for (size_t i = 0; i < std::min(slots.size(), step.reads.size()); ++i) {
      const Provenance source = SourceOf(step.reads[i], slots[i]);
      node.producers.push_back(source.node);
      if (source.node >= 0) nodes_[source.node].readers.push_back(index);
      if (source.model_input >= 0) node.model_inputs.push_back(source.model_input);
    }
    nodes_.push_back(std::move(node));
    for (const int slot : step.outputs) slot_writers_[slot] = {index};
    for (const StepValue& value : step.makes) value_makers_[value.id] = index;
  }

  void PassToSubgraphs(const ControlStep& control, const std::vector<Provenance>& registers) {
    for (const auto& subgraph : control.subgraphs) {
      // They take the node's last inputs; a loop also makes up the two that may be omitted.
      const size_t count = subgraph->graph->inputs().size();
      for (size_t i = 1; i <= std::min(count, control.inputs.size()); ++i) {
        const Register input = control.inputs[control.inputs.size() - i];
        if (input >= 0) RegistersOf(*subgraph)[count - i] = registers[input];
      }
    }
  }

  std::vector<PlannedNode> nodes_;
  const StagedGraph& outermost_;
  std::map<const StagedGraph*, std::vector<Provenance>> registers_;
  // Of the current plan.
  int first_node_ = 0;
  std::vector<Provenance> slot_writers_;
  std::map<int, int> value_makers_;
};

}  // namespace

std::vector<PlannedNode> WireNodes(const PlanList& plans) {
  Wirer wirer(*plans.front());
  for (const auto& plan : plans) wirer.Add(*plan);
  return std::move(wirer).Finish();
}

}  // namespace strop
