#include "runtime/staged_graph.h"

#include <algorithm>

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
  static std::shared_ptr<StagedGraph> Wire(std::shared_ptr<const Graph> graph, std::string name) {
    auto staged = std::make_shared<StagedGraph>(StagedGraph{std::move(graph), std::move(name)});
    Wirer(*staged).AddStages();
    return staged;
  }

 private:
  explicit Wirer(StagedGraph& staged) : staged_(staged), registers_(staged.graph->value_count()) {}

  void AddStages() {
    const Graph& graph = *staged_.graph;
    for (const Port& port : graph.inputs()) Define(port.value);
    for (Stage& each : CutIntoStages(graph)) {
      WiredStage& stage = staged_.stages.emplace_back(WiredStage{std::move(each)});
      for (const Value* input : stage.cut.inputs) stage.inputs.push_back(Find(input));
      stage.first_output = RegisterCount();
      for (const Value* output : stage.cut.outputs) Define(output);
      for (const Node* node : stage.cut.controls) AddControl(*node, stage);
    }
    for (const Port& port : graph.outputs()) staged_.outputs.push_back(Find(port.value));
  }

  void AddControl(const Node& node, WiredStage& stage) {
    ControlStep& control = stage.controls.emplace_back(ControlStep{&node});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      control.inputs.push_back(Find(node.inputs[i], ReadsData(node, i)));
    }
    control.first_output = RegisterCount();
    for (const Value* output : node.outputs) Define(output);
    for (auto& inner : SubgraphsOf(node)) {
      const char* part = node.Is(op::kLoop) ? "body" : control.subgraphs.empty() ? "then" : "else";
      std::string name = absl::StrCat(staged_.StageName(staged_.stages.size() - 1), ", ", part, " ",
                                      stage.controls.size());
      control.subgraphs.push_back(Wire(std::move(inner), std::move(name)));
    }
  }

  Register RegisterCount() const { return static_cast<Register>(staged_.reads.size()); }

  void Define(const Value* value) {
    registers_[value->id] = RegisterCount();
    staged_.reads.push_back(0);
  }

  // For one more reader.
  Register Find(const Value* value, bool reads_data = true) {
    if (value == nullptr) return -1;
    if (value->constant) {
      staged_.constants.push_back({RegisterCount(), value->constant, reads_data});
      Define(value);
    }
    ++staged_.reads[registers_[value->id]];
    return registers_[value->id];
  }

  StagedGraph& staged_;
  // By value id.
  std::vector<Register> registers_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const StagedGraph>> StagedGraph::Of(
    const std::shared_ptr<const Graph>& folded, std::string name,
    absl::Span<const Feedback> feedbacks) {
  STROP_ASSIGN_OR_RETURN(auto graph, WithGrowingAxesFirst(folded, feedbacks));
  std::shared_ptr<StagedGraph> staged = Wirer::Wire(std::move(graph), std::move(name));
  staged->source = folded;
  return staged;
}

std::string StagedGraph::StageName(size_t stage) const {
  return stage == 0 ? name : absl::StrCat(name, ", stage ", stage + 1);
}

}  // namespace strop
