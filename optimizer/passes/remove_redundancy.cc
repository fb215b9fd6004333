// Dead code elimination (DCE) and common subexpression elimination (CSE).
#include <algorithm>

#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/random.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// Constants up to this size are compared by value, since exporters repeat axes and shapes for each
// use. Larger ones are compared by address, so that weights are not read.
constexpr int64_t kLargestComparedConstant = 64;

std::string NodeKey(const Node& node) {
  std::string key = absl::StrCat(node.op->name(), "/", node.outputs.size(), "/", node.params.Key());
  for (const Value* input : node.inputs) {
    if (input == nullptr || !input->constant || input->type.quantization) {
      absl::StrAppend(&key, "%", input != nullptr ? input->id : -1);
      continue;
    }
    absl::StrAppend(&key, "=", ToString(input->type), ":");
    if (input->constant.count() <= kLargestComparedConstant) {
      absl::StrAppend(&key, input->constant.Load().bytes().view());
    } else {
      absl::StrAppend(&key, reinterpret_cast<uintptr_t>(input->constant.identity()));
    }
  }
  return key;
}

// A quick filter that spares most graphs the cost of NodeKey: a duplicate would have the same
// operator and read the same computed input.
bool MayHaveDuplicate(const Node& node) {
  const auto computed = std::ranges::find_if(
      node.inputs, [](const Value* input) { return input != nullptr && !input->constant; });
  if (computed == node.inputs.end()) return true;
  // A value with more readers passes the filter, since scanning them for each reader would be
  // quadratic.
  constexpr size_t kMostReadersCounted = 8;
  const std::vector<Node*>& readers = (*computed)->readers;
  return readers.size() > kMostReadersCounted ||
         std::ranges::count(readers, node.op, &Node::op) > 1;
}

int MergeDuplicateNodes(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), MayHaveDuplicate)) return 0;
  HashMap<std::string, Node*> first_with_key;
  int merged = 0;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (DrawsRandomNumbers(*node.op)) continue;
    const auto [first, is_new] = first_with_key.try_emplace(NodeKey(node), &node);
    if (is_new) continue;
    Patch patch(graph, node);
    patch.Replace(first->second->outputs);
    merged += patch.Commit() ? 1 : 0;
  }
  return merged;
}

}  // namespace

Pass RemoveDeadNodesPass() {
  return {.name = "remove-dead-nodes",
          .summary = "unused nodes removed",
          .whole_graph = [](Graph& graph) { return graph.RemoveDeadNodes(); }};
}

Pass MergeDuplicatesPass() {
  return {.name = "merge-duplicates",
          .summary = "duplicate nodes merged",
          .whole_graph = MergeDuplicateNodes};
}

}  // namespace strop
