#include "schema/formats/onnx/node_order.h"

#include <set>

#include "schema/support/hash_table.h"

namespace strop::onnx {
namespace {

std::set<absl::string_view> UndefinedNames(const GraphProto& graph) {
  std::set<absl::string_view> names(graph.outputs.begin(), graph.outputs.end());
  for (const NodeProto& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.captures.begin(), node.captures.end());
  }
  names.erase("");
  for (const NodeProto& node : graph.nodes) {
    for (const absl::string_view output : node.outputs) names.erase(output);
  }
  for (const ValueInfoProto& input : graph.inputs) names.erase(input.name);
  for (const TensorProto& tensor : graph.initializers) names.erase(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) names.erase(tensor.values.name);
  return names;
}

}  // namespace

Names OuterNames(const NodeProto& node) {
  std::set<absl::string_view> names;
  for (const AttributeProto& attribute : node.attributes) {
    for (const GraphProto& graph : attribute.graphs) names.merge(UndefinedNames(graph));
  }
  return {names.begin(), names.end()};
}

absl::StatusOr<std::vector<const NodeProto*>> InRunningOrder(const std::vector<NodeProto>& nodes) {
  HashMap<absl::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const absl::string_view output : nodes[i].outputs) {
      if (!output.empty() && !producers.emplace(output, i).second) {
        return Invalid(Describe(nodes[i]), ": the value ", Quoted(output), " is defined twice");
      }
    }
  }

  // Depth first, with a stack of our own because chains are long.
  enum class State : uint8_t { kUnseen, kWaiting, kPlaced };
  struct Visit {
    size_t node;
    size_t next_input = 0;
  };
  std::vector<State> states(nodes.size(), State::kUnseen);
  std::vector<Visit> stack;
  std::vector<const NodeProto*> order;
  const auto begin_visit = [&](size_t index) {
    if (states[index] != State::kUnseen) return;
    states[index] = State::kWaiting;
    stack.push_back({index});
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    begin_visit(root);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const NodeProto& node = nodes[visit.node];
      if (visit.next_input == node.inputs.size() + node.captures.size()) {
        states[visit.node] = State::kPlaced;
        order.push_back(&node);
        stack.pop_back();
        continue;
      }
      const size_t next = visit.next_input++;
      const auto producer = producers.find(
          next < node.inputs.size() ? node.inputs[next] : node.captures[next - node.inputs.size()]);
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::kWaiting) {
        return Invalid(Describe(node), ": the graph has a cycle through ", Quoted(producer->first));
      }
      begin_visit(producer->second);
    }
  }
  return order;
}

std::string Describe(const NodeProto& node) {
  return absl::StrCat("node ", Quoted(node.name), " (", Printable(node.op_type), ")");
}

}  // namespace strop::onnx
