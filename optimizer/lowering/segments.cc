#include "optimizer/lowering/segments.h"

#include <algorithm>

#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

constexpr int kStageEndsPerSegment = 4;

using Nodes = std::vector<const Node*>;
using Values = std::vector<const Value*>;

std::vector<Nodes> GroupNodes(const Graph& graph) {
  std::vector<Nodes> groups(1);
  int ends = 0;
  for (const Node& node : graph.nodes()) {
    groups.back().push_back(&node);
    if (!HasSubgraphs(node) && node.awaited_inputs.empty()) continue;
    if (++ends % kStageEndsPerSegment == 0) groups.emplace_back();
  }
  return groups;
}

// By value id: the index of the last group that reads it, or groups.size() for a graph output.
std::vector<size_t> LastReadingGroups(const Graph& graph, const std::vector<Nodes>& groups) {
  std::vector<size_t> last(graph.value_count());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const Node* node : groups[group]) {
      for (const Value* input : node->inputs) {
        if (input != nullptr) last[input->id] = group;
      }
    }
  }
  for (const Port& port : graph.outputs()) last[port.value->id] = groups.size();
  return last;
}

absl::StatusOr<Graph> CopySegment(const Graph& graph, const Values& inputs, const Nodes& nodes,
                                  const Values& outputs) {
  Graph segment;
  GraphCopier copier(graph, segment);
  for (const Value* input : inputs) {
    STROP_ASSIGN_OR_RETURN(Value * copy, segment.AddInput(input->name, input->type));
    copier.Map(input, copy);
  }
  for (const Node* node : nodes) STROP_RETURN_IF_ERROR(copier.CopyNode(*node).status());
  for (const Value* output : outputs) segment.AddOutput(output->name, copier.CopyOf(output));
  return segment;
}

Values ValuesOf(const std::vector<Port>& ports) {
  Values values(ports.size());
  std::ranges::transform(ports, values.begin(), &Port::value);
  return values;
}

}  // namespace

absl::StatusOr<std::vector<Graph>> SplitIntoSegments(const Graph& graph) {
  const std::vector<Nodes> groups = GroupNodes(graph);
  const std::vector<size_t> last_reader = LastReadingGroups(graph, groups);
  std::vector<Graph> segments;
  segments.reserve(groups.size());
  Values alive = ValuesOf(graph.inputs());
  for (size_t group = 0; group < groups.size(); ++group) {
    const Values inputs = alive;
    for (const Node* node : groups[group])
      alive.insert(alive.end(), node->outputs.begin(), node->outputs.end());
    std::erase_if(alive, [&](const Value* value) { return last_reader[value->id] <= group; });
    if (group + 1 == groups.size()) alive = ValuesOf(graph.outputs());
    STROP_ASSIGN_OR_RETURN(segments.emplace_back(),
                           CopySegment(graph, inputs, groups[group], alive));
  }
  return segments;
}

}  // namespace strop
