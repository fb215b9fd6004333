#include "optimizer/passes/subgraph_interfaces.h"

#include <algorithm>
#include <utility>

#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// The values of a graph that some of its outputs depend on.
class NeededValues {
 public:
  explicit NeededValues(const Graph& graph) : graph_(graph), needed_(graph.value_count()) {}

  void AddOutput(int64_t output) {
    std::vector<const Value*> pending = {graph_.outputs()[output].value};
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (value == nullptr || Has(value)) continue;
      needed_[value->id] = true;
      if (const Node* node = value->producer) {
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      }
    }
  }

  bool Has(const Value* value) const { return needed_[value->id]; }
  bool HasInput(int64_t input) const { return Has(graph_.inputs()[input].value); }

 private:
  const Graph& graph_;
  std::vector<bool> needed_;
};

// The part of a graph that computes these outputs, which must need no inputs but these.
absl::StatusOr<std::shared_ptr<const Graph>> PartOfGraph(const Graph& graph, DimSpan inputs,
                                                         DimSpan outputs) {
  NeededValues needed(graph);
  for (const int64_t output : outputs) needed.AddOutput(output);
  auto part = std::make_shared<Graph>();
  GraphCopier copier(graph, *part);
  for (const int64_t input : inputs) {
    const Port& port = graph.inputs()[input];
    STROP_ASSIGN_OR_RETURN(Value * copy, part->AddInput(port.name, port.type));
    copier.Map(port.value, copy);
  }
  for (const Node& node : graph.nodes()) {
    if (std::ranges::any_of(node.outputs, [&](const Value* value) { return needed.Has(value); })) {
      STROP_RETURN_IF_ERROR(copier.CopyNode(node).status());
    }
  }
  for (const int64_t output : outputs) {
    const Port& port = graph.outputs()[output];
    part->AddOutput(port.name, copier.CopyOf(port.value));
  }
  return part;
}

// Whether the body returns this carried value as it got it, even if through inner loops.
bool CarriesUnchanged(const Graph& body, int64_t carried) {
  const Value* value = body.outputs()[1 + carried].value;
  while (const Node* node = value->producer) {
    const int64_t place = std::ranges::find(node->outputs, value) - node->outputs.begin();
    const LoopParams* inner = node->As(op::kLoop);
    if (node->Is(op::kIdentity)) {
      value = node->input(0);
    } else if (inner != nullptr && place < inner->carried &&
               CarriesUnchanged(*inner->body, place)) {
      value = node->input(kLoopControlInputs + place);
    } else {
      return false;
    }
  }
  return value == body.inputs()[kLoopControlInputs + carried].value;
}

// What must stay of a Loop, as places among its body's inputs and outputs.
struct LoopInterface {
  Dims inputs = {0, 1};
  Dims outputs = {0};
  int64_t carried = 0;
  int64_t joined = 0;
  // Whether anything reads a result that takes an iteration to compute.
  bool has_effect = false;
};

LoopInterface NeededInterface(const Node& node, const std::vector<bool>& unchanged) {
  const auto& loop = node.params.Get<LoopParams>();
  const auto& [body, carried, joined] = loop;
  LoopInterface kept;
  NeededValues needed(*body);
  needed.AddOutput(0);
  std::vector<bool> computed(body->outputs().size() - 1);
  for (int64_t i = 0; i < std::ssize(node.outputs); ++i) {
    if (!node.outputs[i]->is_used() || (i < carried && unchanged[i])) continue;
    needed.AddOutput(1 + i);
    computed[i] = true;
    kept.has_effect = true;
  }
  // What one iteration reads, the one before must compute.
  for (bool grew = true; std::exchange(grew, false);) {
    for (int64_t i = 0; i < carried; ++i) {
      if (computed[i] || unchanged[i] || !needed.HasInput(kLoopControlInputs + i)) continue;
      needed.AddOutput(1 + i);
      computed[i] = true;
      grew = true;
    }
  }
  Dims captures;
  for (int64_t input = kLoopControlInputs; input < std::ssize(body->inputs()); ++input) {
    const int64_t i = input - kLoopControlInputs;
    if (i < carried && computed[i]) {
      kept.inputs.push_back(input);
      ++kept.carried;
    } else if (needed.HasInput(input)) {
      captures.push_back(input);
    }
  }
  kept.inputs.insert(kept.inputs.end(), captures.begin(), captures.end());
  for (int64_t i = 0; i < std::ssize(computed); ++i) {
    if (!computed[i]) continue;
    kept.outputs.push_back(1 + i);
    if (loop.Joins(i)) ++kept.joined;
  }
  return kept;
}

// `type`, with the rank and the sizes that it leaves open taken from `known`.
TensorType WithKnownSizes(TensorType type, const std::optional<Shape>& known) {
  if (!known) return type;
  if (!type.shape) type.shape = Shape(known->size(), Dim::Unknown());
  if (type.shape->size() != known->size()) return type;
  for (size_t axis = 0; axis < known->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (!size.is_constant() && (*known)[axis].is_constant()) size = (*known)[axis];
  }
  return type;
}

// The constant sizes that both have.
std::optional<Shape> SharedSizes(std::optional<Shape> a, const std::optional<Shape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  for (size_t axis = 0; axis < a->size(); ++axis) {
    if ((*a)[axis] != (*b)[axis]) (*a)[axis] = Dim::Unknown();
  }
  return a;
}

// Of two types for one value, the one with more is the more specific.
int64_t KnownFacts(const TensorType& type) {
  return type.shape ? 1 + std::ranges::count_if(*type.shape, &Dim::is_constant) : 0;
}

// A copy of the node's subgraph with more specific inputs, or null if nothing more is known.
std::shared_ptr<const Graph> WithShapesInside(const Node& node, const Graph& subgraph) {
  const LoopParams* loop = node.As(op::kLoop);
  const std::vector<Port>& ports = subgraph.inputs();
  std::vector<TensorType> types;
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool has_argument = loop == nullptr || i >= kLoopControlInputs;
    const Value* argument = has_argument ? node.input(loop != nullptr ? i : 1 + i) : nullptr;
    types.push_back(WithKnownSizes(ports[i].type, argument ? argument->type.shape : std::nullopt));
  }
  // A carried value keeps only the sizes that an iteration preserves.
  while (!std::ranges::equal(types, ports, {}, KnownFacts,
                             [](const Port& port) { return KnownFacts(port.type); })) {
    absl::StatusOr<Graph> copy = CopyGraph(subgraph, types);
    // A subgraph that does not suit these shapes may be there for others, and never run.
    if (!copy.ok()) return nullptr;
    bool settled = true;
    for (int64_t i = 0; loop != nullptr && i < loop->carried; ++i) {
      TensorType& type = types[kLoopControlInputs + i];
      const int64_t assumed = KnownFacts(type);
      type = WithKnownSizes(ports[kLoopControlInputs + i].type,
                            SharedSizes(type.shape, copy->outputs()[1 + i].type.shape));
      settled &= KnownFacts(type) == assumed;
    }
    if (settled) return std::make_shared<const Graph>(*std::move(copy));
  }
  return nullptr;
}

}  // namespace

void TrimLoop(Node& node, Patch& patch) {
  const LoopParams* loop = node.As(op::kLoop);
  if (loop == nullptr) return;
  const Graph& body = *loop->body;
  std::vector<bool> unchanged(loop->carried);
  for (int64_t i = 0; i < loop->carried; ++i) unchanged[i] = CarriesUnchanged(body, i);
  const LoopInterface kept = NeededInterface(node, unchanged);
  if (kept.inputs.size() == body.inputs().size() && kept.outputs.size() == body.outputs().size()) {
    return;
  }

  // An output that is dropped has no readers, and needs no replacement.
  std::vector<Value*> results = node.outputs;
  for (int64_t i = 0; i < std::min<int64_t>(loop->carried, std::ssize(results)); ++i) {
    if (unchanged[i]) results[i] = node.input(kLoopControlInputs + i);
  }
  if (!kept.has_effect) return patch.Replace(std::move(results));

  const auto trimmed = PartOfGraph(body, kept.inputs, kept.outputs);
  if (!trimmed.ok()) return patch.Decline(trimmed.status().message());
  std::vector<Value*> inputs;
  for (const int64_t input : kept.inputs) inputs.push_back(node.input(input));
  patch.SetOrigin(node.name, node.sources);
  const std::vector<Value*> outputs =
      patch.AddWithOutputs(static_cast<int>(kept.outputs.size()) - 1, op::kLoop, std::move(inputs),
                           {.body = *trimmed, .carried = kept.carried, .joined = kept.joined});
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int64_t place = kept.outputs[1 + i] - 1;
    if (place < std::ssize(results)) results[place] = outputs[i];
  }
  patch.Replace(std::move(results));
}

void TrimIf(Node& node, Patch& patch) {
  if (!node.Is(op::kIf)) return;
  Subgraphs branches = SubgraphsOf(node);
  const Dims outputs = AllAxes(std::ssize(node.outputs));
  NeededValues if_true(*branches[0]);
  NeededValues if_false(*branches[1]);
  for (const int64_t output : outputs) {
    if_true.AddOutput(output);
    if_false.AddOutput(output);
  }
  Dims captures;
  std::vector<Value*> inputs = {node.input(0)};
  for (int64_t i = 0; 1 + i < std::ssize(node.inputs); ++i) {
    if (!if_true.HasInput(i) && !if_false.HasInput(i)) continue;
    captures.push_back(i);
    inputs.push_back(node.input(1 + i));
  }
  if (inputs.size() == node.inputs.size()) return;
  for (auto& branch : branches) {
    const auto trimmed = PartOfGraph(*branch, captures, outputs);
    if (!trimmed.ok()) return patch.Decline(trimmed.status().message());
    branch = *trimmed;
  }
  patch.Replace(
      patch.Rebuild(node, std::move(inputs), WithSubgraphs(node.params, std::move(branches))));
}

void PassShapesInside(Node& node, Patch& patch) {
  Subgraphs subgraphs = SubgraphsOf(node);
  bool changed = false;
  for (auto& subgraph : subgraphs) {
    if (auto specific = WithShapesInside(node, *subgraph)) {
      subgraph = std::move(specific);
      changed = true;
    }
  }
  if (!changed) return;
  patch.Replace(patch.Rebuild(node, node.inputs, WithSubgraphs(node.params, std::move(subgraphs))));
}

}  // namespace strop
