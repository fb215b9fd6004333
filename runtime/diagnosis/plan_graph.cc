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
  explicit Wirer(const Plan& first) : outermost_planner_(first.planner_id) {
    for (int i = 0; i < std::ssize(first.input_dims); ++i) {
      arguments_[first.planner_id].push_back({.model_input = i});
    }
  }

  void Add(const Plan& plan) {
    slot_writers_ = arguments_[plan.planner_id];
    slot_writers_.resize(plan.program.input_count);
    slot_writers_.resize(plan.program.slots.size());
    // The results of subgraphs come from whatever ran last in them.
    for (size_t i = arguments_[plan.planner_id].size(); i < plan.program.input_count; ++i) {
      slot_writers_[i].node = static_cast<int>(nodes_.size()) - 1;
    }
    first_node_ = static_cast<int>(nodes_.size());
    value_makers_.clear();
    for (const Step& step : plan.program.steps) AddStep(step);

    std::vector<Provenance> results;
    for (const ProgramOutput& output : plan.program.outputs) {
      results.push_back(slot_writers_[output.slot]);
    }
    for (const ControlStep& control : plan.controls) PassToSubgraphs(control, results);
    if (plan.tail != nullptr) arguments_[plan.tail->id()] = results;
    if (plan.planner_id != outermost_planner_) return;
    if (plan.tail != nullptr) {
      outermost_planner_ = plan.tail->id();
      return;
    }
    for (int i = 0; i < std::ssize(results); ++i) {
      if (results[i].node >= 0) nodes_[results[i].node].model_outputs.push_back(i);
    }
  }

  std::vector<PlannedNode> Finish() && { return std::move(nodes_); }

 private:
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

  void PassToSubgraphs(const ControlStep& control, const std::vector<Provenance>& results) {
    for (const auto& planner : control.subgraphs) {
      // They take the node's last inputs; a loop also makes up the two that may be omitted.
      std::vector<Provenance>& arguments = arguments_[planner->id()];
      arguments.assign(planner->graph().inputs().size(), {});
      auto input = control.node.inputs.rbegin();
      for (auto argument = arguments.rbegin();
           argument != arguments.rend() && input != control.node.inputs.rend();
           ++argument, ++input) {
        if (*input >= 0) *argument = results[*input];
      }
    }
  }

  std::vector<PlannedNode> nodes_;
  // By planner.
  std::map<uint64_t, std::vector<Provenance>> arguments_;
  uint64_t outermost_planner_;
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
