#include "schema/formats/onnx/node_order.h"

#include "absl/container/flat_hash_map.h"

namespace strop::onnx {

absl::StatusOr<std::vector<const NodeProto*>> InRunningOrder(const std::vector<NodeProto>& nodes) {
  absl::flat_hash_map<absl::string_view, size_t> producers;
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
      if (visit.next_input == node.inputs.size()) {
        states[visit.node] = State::kPlaced;
        order.push_back(&node);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(node.inputs[visit.next_input++]);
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
