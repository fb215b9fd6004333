#include "optimizer/passes/patch.h"

#include <algorithm>

#include "schema/graph/op_def.h"

namespace strop {
namespace {

// A fused node lists at most this many source nodes, or fusing a long chain would take quadratic
// time.
constexpr size_t kMostSources = 64;

bool CanStandFor(const TensorType& replacement, const TensorType& original) {
  if (replacement.element != original.element) return false;
  return !replacement.shape || !original.shape ||
         std::ranges::equal(*replacement.shape, *original.shape, std::not_fn(Differ));
}

void RemoveWithUnusedProducers(Graph& graph, Node* last) {
  std::vector<Node*> unused = {last};
  while (!unused.empty()) {
    Node* node = unused.back();
    unused.pop_back();
    const std::vector<Value*> inputs = node->inputs;
    graph.RemoveNode(node);
    for (const Value* input : inputs) {
      Node* producer = input != nullptr ? input->producer : nullptr;
      if (producer != nullptr && std::ranges::none_of(producer->outputs, &Value::is_used) &&
          std::ranges::count(unused, producer) == 0) {
        unused.push_back(producer);
      }
    }
  }
}

}  // namespace

std::vector<Value*> Patch::Rebuild(const Node& original, std::vector<Value*> inputs,
                                   Params params) {
  const bool keeps_own_origin = consumed_.empty();
  if (keeps_own_origin) SetOrigin(original.name, original.sources);
  std::vector<Value*> outputs =
      AddWithOutputs(static_cast<int>(original.outputs.size()), original.op->id, std::move(inputs),
                     std::move(params));
  if (keeps_own_origin) SetOrigin("");
  return outputs;
}

std::string Patch::FindObstacle() const {
  if (!status().ok()) return absl::StrCat("the result would be invalid: ", status().message());
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (!CanStandFor(replacements_.at(i)->type, node_.outputs[i]->type)) {
      return absl::StrCat("the result would be ", ToString(replacements_[i]->type), ", not ",
                          ToString(node_.outputs[i]->type));
    }
  }
  for (const Node* consumed : consumed_) {
    for (const Value* value : consumed->outputs) {
      if (value->output_uses > 0) {
        return absl::StrCat(Quoted(value->name), " is also an output of the model");
      }
      for (const Node* reader : value->readers) {
        if (reader == &node_ || std::ranges::count(consumed_, reader) > 0) continue;
        return absl::StrCat(Quoted(value->name), " is also read by ", reader->Describe());
      }
    }
  }
  return "";
}

void Patch::NameNewNodes() {
  std::vector<std::string> sources;
  consumed_.push_back(&node_);
  for (const Node* node : consumed_) {
    for (const std::string& source : node->sources) {
      if (sources.size() < kMostSources && std::ranges::count(sources, source) == 0) {
        sources.push_back(source);
      }
    }
  }
  for (Node* node : added()) {
    if (!node->name.empty()) continue;
    node->name = consumed_.front()->name;
    node->sources = sources;
    for (Value* output : node->outputs) output->name = node->name;
  }
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (std::ranges::count(added(), replacements_[i]->producer) > 0) {
      replacements_[i]->name = node_.outputs[i]->name;
    }
  }
}

bool Patch::Commit() {
  if (declined_.empty() && !replacements_.empty()) declined_ = FindObstacle();
  const bool applies = declined_.empty() && !replacements_.empty();
  if (applies) {
    NameNewNodes();
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      graph().ReplaceUses(node_.outputs[i], replacements_[i]);
    }
  }
  for (auto node = added().rbegin(); node != added().rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, &Value::is_used)) graph().RemoveNode(*node);
  }
  if (applies) RemoveWithUnusedProducers(graph(), &node_);
  return applies;
}

}  // namespace strop
