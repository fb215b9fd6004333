#include "optimizer/passes/graph_changes.h"

namespace strop {
namespace {

// A rewrite that reaches more nodes counts as a change everywhere. Listing them for each rewrite
// could take quadratic time.
constexpr size_t kMostNodesNearChange = 64;

}  // namespace

void GraphChanges::PrepareRewrite(const Node& node, const std::vector<Node*>& added) {
  prepared_.clear();
  const auto list_readers = [&](const Node& producer, const auto& then) {
    for (const Value* output : producer.outputs) {
      for (const Node* reader : output->readers) {
        if (prepared_.size() > kMostNodesNearChange) return;
        prepared_.push_back(reader->output()->id);
        then(*reader);
      }
    }
  };
  list_readers(node, [&](const Node& reader) { list_readers(reader, [](const Node&) {}); });
  for (const Node* each : added) prepared_.push_back(each->output()->id);
}

void GraphChanges::NoteRewrite() {
  if (prepared_.size() > kMostNodesNearChange) return NoteAnyChange();
  ++version_;
  for (const int id : prepared_) {
    if (id >= std::ssize(changed_at_)) changed_at_.resize(id + 1);
    changed_at_[id] = version_;
  }
}

}  // namespace strop
