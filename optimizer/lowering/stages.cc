#include "optimizer/lowering/stages.h"

#include <algorithm>
#include <optional>

#include "schema/ops/control_flow.h"
#include "schema/ops/custom.h"
#include "schema/ops/random.h"

namespace strop {
namespace {

// Tells which values are functions of sizes and constants alone, which binding can compute.
class SizeOnlyValues {
 public:
  explicit SizeOnlyValues(const Graph& graph) : is_size_only_(graph.value_count()) {}

  bool Has(const Value* value) const {
    return value == nullptr || value->constant || is_size_only_[value->id];
  }

  // Takes the nodes in order. Returns false for an If or a Loop that cannot be part of a stage.
  bool Add(const Node& node) {
    if (HasSubgraphs(node)) return AddIf(node);
    const bool is_size_only =
        node.op->reads_only_shapes ||
        (IsPureFunction(node) && std::ranges::all_of(node.inputs, [&](auto* v) { return Has(v); }));
    for (const Value* output : node.outputs) is_size_only_[output->id] = is_size_only;
    return true;
  }

 private:
  bool AddIf(const Node& node) {
    if (!node.Is(op::kIf) || !Has(node.input(0))) return false;
    std::vector<bool> results(node.outputs.size(), true);
    for (const auto& branch : SubgraphsOf(node)) {
      SizeOnlyValues inner(*branch);
      for (size_t i = 0; i < branch->inputs().size(); ++i) {
        inner.is_size_only_[branch->inputs()[i].value->id] = Has(node.inputs[1 + i]);
      }
      for (const Node& each : branch->nodes()) {
        for (size_t i = 0; i < each.inputs.size(); ++i) {
          if (each.op->IsShapingInput(i) && !inner.Has(each.inputs[i])) return false;
        }
        if (!inner.Add(each)) return false;
      }
      for (size_t i = 0; i < results.size(); ++i) {
        results[i] = results[i] && inner.Has(branch->outputs()[i].value);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) is_size_only_[node.outputs[i]->id] = results[i];
    return true;
  }

  std::vector<bool> is_size_only_;
};

// Each node goes into the earliest stage that can have it.
class StageCutter {
 public:
  explicit StageCutter(const Graph& graph)
      : graph_(graph), size_only_(graph), facts_(graph.value_count()), stages_(1) {}

  std::vector<Stage> Cut() && {
    for (const Node& node : graph_.nodes()) Place(node);
    for (const Port& port : graph_.outputs()) Export(port.value);
    for (const Port& port : graph_.inputs()) stages_[0].inputs.push_back(port.value);
    for (int stage = 1; stage < std::ssize(stages_); ++stage) FindInputs(stage);
    return std::move(stages_);
  }

 private:
  struct Facts {
    // The first stage that can read the value.
    int stage = 0;
    // Its producer's place in that stage; -1 if it comes from before the stage.
    int position = -1;
    bool is_exported = false;
    // The latest stage that has listed it as an input, and the latest that needs it for binding.
    int listed_by = 0;
    int needed_by = 0;
  };

  static bool IsComputed(const Value* value) { return value != nullptr && !value->constant; }

  void Place(const Node& node) {
    int stage = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!IsComputed(node.inputs[i])) continue;
      const Facts& input = facts_[node.inputs[i]->id];
      // Data is known only after the stage that makes it. The first stage waits for none, so that
      // it can be bound to sizes alone.
      const bool waits = node.op->IsShapingInput(i) && !size_only_.Has(node.inputs[i]) &&
                         (input.position >= 0 || input.stage == 0);
      stage = std::max(stage, input.stage + (waits ? 1 : 0));
    }
    const bool is_control = !size_only_.Add(node);
    stages_.resize(std::max<size_t>(stages_.size(), stage + 1));
    std::vector<const Node*>& list = is_control ? stages_[stage].controls : stages_[stage].nodes;
    for (const Value* output : node.outputs) {
      facts_[output->id] =
          is_control ? Facts{stage + 1} : Facts{stage, static_cast<int>(list.size())};
    }
    list.push_back(&node);
    for (const Value* input : node.inputs) {
      if (IsComputed(input) && (is_control || facts_[input->id].stage < stage)) Export(input);
    }
  }

  void Export(const Value* value) {
    Facts& facts = facts_[value->id];
    if (facts.position >= 0 && !std::exchange(facts.is_exported, true)) {
      stages_[facts.stage].outputs.push_back(value);
    }
  }

  // Backwards, so that it is known which values binding needs by the time their producer comes.
  void FindInputs(int index) {
    Stage& stage = stages_[index];
    for (auto each = stage.nodes.rbegin(); each != stage.nodes.rend(); ++each) {
      const Node& node = **each;
      const bool is_needed =
          HasSubgraphs(node) || (!node.op->reads_only_shapes &&
                                 std::ranges::any_of(node.outputs, [&](const Value* output) {
                                   return facts_[output->id].needed_by == index;
                                 }));
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Value* input = node.inputs[i];
        if (!IsComputed(input)) continue;
        Facts& facts = facts_[input->id];
        if (node.op->IsShapingInput(i) || (is_needed && size_only_.Has(input))) {
          facts.needed_by = index;
        }
        const bool is_from_before = facts.stage < index || facts.position < 0;
        if (is_from_before && std::exchange(facts.listed_by, index) != index) {
          stage.inputs.push_back(input);
        }
      }
    }
    for (int i = 0; i < std::ssize(stage.inputs); ++i) {
      if (facts_[stage.inputs[i]->id].needed_by == index) stage.deciding_inputs.push_back(i);
    }
  }

  const Graph& graph_;
  SizeOnlyValues size_only_;
  // By value id.
  std::vector<Facts> facts_;
  std::vector<Stage> stages_;
};

}  // namespace

bool IsPureFunction(const Node& node) {
  return !DrawsRandomNumbers(*node.op) && !node.Is(op::kCustom) && !HasSubgraphs(node);
}

std::vector<Stage> CutIntoStages(const Graph& graph) { return StageCutter(graph).Cut(); }

}  // namespace strop
