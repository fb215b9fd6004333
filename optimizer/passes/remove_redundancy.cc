// Dead code elimination (DCE) and common subexpression elimination (CSE).
#include <algorithm>
#include <utility>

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

// Equal for nodes with equal keys, and far quicker to work out. It leaves out the parameters.
size_t HashOfInputs(const Node& node) {
  size_t hash = absl::HashOf(node.op);
  for (const Value* input : node.inputs) {
    if (input == nullptr || !input->constant) {
      hash = absl::HashOf(hash, input);
    } else if (input->constant.count() <= kLargestComparedConstant) {
      hash = absl::HashOf(hash, input->constant.Load().bytes().view());
    } else {
      hash = absl::HashOf(hash, input->constant.identity());
    }
  }
  return hash;
}

// Finds the first of equal nodes. Only those whose inputs are alike get a key.
class FirstNodes {
 public:
  // The node itself if none before it is equal.
  Node* FirstLike(Node& node) {
    const auto [alike, is_new] = without_key_.try_emplace(HashOfInputs(node), &node);
    if (is_new) return &node;
    if (Node* earlier = std::exchange(alike->second, nullptr))
      by_key_.emplace(NodeKey(*earlier), earlier);
    return by_key_.try_emplace(NodeKey(node), &node).first->second;
  }

 private:
  // By HashOfInputs: the only such node, or null if there are several.
  HashMap<size_t, Node*> without_key_;
  HashMap<std::string, Node*> by_key_;
};

int MergeDuplicateNodes(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), MayHaveDuplicate)) return 0;
  FirstNodes firsts;
  int merged = 0;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (DrawsRandomNumbers(*node.op)) continue;
    const Node* first = firsts.FirstLike(node);
    if (first == &node) continue;
    Patch patch(graph, node);
    patch.Replace(first->outputs);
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
