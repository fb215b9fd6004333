#include "schema/graph/reinference.h"

#include <algorithm>
#include <utility>

#include "schema/graph/inference.h"

namespace strop {
namespace {

bool HasFacts(const Value& value, const TensorType& type, const std::optional<Shape>& elements) {
  return value.type.element == type.element && value.type.shape == type.shape &&
         value.elements == elements;
}

}  // namespace

void NameUnknownSizes(Value& value) {
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    Dim& size = (*value.type.shape)[axis];
    if (size.is_unknown()) size = Dim::Symbol(absl::StrCat("d", value.id, ".", axis));
  }
}

bool Reinference::HasChanged(const Value* value) const {
  return value != nullptr && value->id < std::ssize(changed_) && changed_[value->id];
}

void Reinference::MarkChanged(const Value& value) {
  changed_.resize(graph_.value_count());
  changed_[value.id] = true;
}

void Reinference::NoteReplacement(const Value& old_value, const Value& new_value) {
  // Shape rules read the contents of constants.
  if (new_value.constant || HasChanged(&old_value) ||
      !HasFacts(new_value, old_value.type, old_value.elements)) {
    MarkChanged(new_value);
  }
}

absl::StatusOr<Reinference::Outcome> Reinference::Run() {
  Outcome outcome;
  if (changed_.empty() && !all_changed_) return outcome;
  for (Node& node : graph_.nodes()) {
    const auto has_changed = [this](const Value* input) { return HasChanged(input); };
    if (!all_changed_ && std::ranges::none_of(node.inputs, has_changed)) continue;
    auto inferred = CheckAndInfer(node, static_cast<int>(node.outputs.size()));
    if (!inferred.ok()) return WithContext(inferred.status(), node.Describe());
    ++outcome.nodes_inferred;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Value& output = *node.outputs[i];
      InferredOutput& other = (*inferred)[i];
      std::swap(output.type, other.type);
      std::swap(output.elements, other.elements);
      NameUnknownSizes(output);
      if (HasFacts(output, other.type, other.elements)) continue;
      MarkChanged(output);
      outcome.changed_types = true;
    }
  }
  changed_.clear();
  all_changed_ = false;
  return outcome;
}

}  // namespace strop
