#include "runtime/staged_graph.h"

#include <algorithm>

#include "kernels/core/float_mode.h"
#include "optimizer/lowering/folding.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

// A subgraph has its own copy of a captured constant, which must stay unloaded here.
bool ReadsData(const Node& control, size_t input) {
  const LoopParams* loop = control.As(op::kLoop);
  if (loop != nullptr) {
    return std::cmp_less(input, kLoopControlInputs + loop->carried) ||
           loop->body->inputs()[input].value->is_used();
  }
  return input == 0 || std::ranges::any_of(SubgraphsOf(control), [&](const auto& branch) {
           return branch->inputs()[input - 1].value->is_used();
         });
}

class Wirer {
 public:
  static std::shared_ptr<const StagedGraph> Wire(std::shared_ptr<const Graph> graph,
                                                 std::string name) {
    auto staged = std::make_shared<StagedGraph>(StagedGraph{std::move(graph), std::move(name)});
    Wirer(*staged).AddStages();
    return staged;
  }

 private:
  explicit Wirer(StagedGraph& staged) : staged_(staged), registers_(staged.graph->value_count()) {}

  void AddStages() {
    const Graph& graph = *staged_.graph;
    for (const Port& port : graph.inputs()) Define(port.value);
    Stages cut = CutIntoStages(graph);
    for (Stage& each : cut.stages) {
      WiredStage& stage = staged_.stages.emplace_back(WiredStage{std::move(each)});
      for (const Value* input : stage.cut.inputs) stage.inputs.push_back(Find(input));
      stage.first_output = staged_.register_count;
      for (const Value* output : stage.cut.outputs) Define(output);
      for (const Node* node : stage.cut.controls) AddControl(*node, stage);
    }
    for (const Port& port : graph.outputs()) staged_.outputs.push_back(Find(port.value));
    staged_.updated_inputs = std::move(cut.updated_inputs);
  }

  void AddControl(const Node& node, WiredStage& stage) {
    ControlStep& control = stage.controls.emplace_back(ControlStep{&node});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      control.inputs.push_back(Find(node.inputs[i], ReadsData(node, i)));
    }
    control.first_output = staged_.register_count;
    for (const Value* output : node.outputs) Define(output);
    for (auto& inner : SubgraphsOf(node)) {
      const char* part = node.Is(op::kLoop) ? "body" : control.subgraphs.empty() ? "then" : "else";
      std::string name = absl::StrCat(staged_.StageName(staged_.stages.size() - 1), ", ", part, " ",
                                      stage.controls.size());
      control.subgraphs.push_back(Wire(std::move(inner), std::move(name)));
    }
  }

  void Define(const Value* value) { registers_[value->id] = staged_.register_count++; }

  Register Find(const Value* value, bool reads_data = true) {
    if (value == nullptr) return -1;
    const Constant& constant = value->constant;
    if (!constant) return registers_[value->id];
    staged_.constants.push_back({staged_.register_count, constant, reads_data});
    return staged_.register_count++;
  }

  StagedGraph& staged_;
  // By value id.
  std::vector<Register> registers_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const StagedGraph>> StagedGraph::Of(
    const std::shared_ptr<const Graph>& graph, std::string name) {
  const FloatModeScope mode(DefaultFloatMode());
  STROP_ASSIGN_OR_RETURN(std::shared_ptr<const Graph> folded, WithConstantsFolded(graph));
  return Wirer::Wire(std::move(folded), std::move(name));
}

std::string StagedGraph::StageName(size_t stage) const {
  return stage == 0 ? name : absl::StrCat(name, ", stage ", stage + 1);
}

}  // namespace strop
