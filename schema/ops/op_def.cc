#include "schema/ops/op_def.h"

#include <algorithm>

#include "schema/ops/families.h"

namespace strop {

AttributeDef Required(absl::string_view name, AttributeKind kind) { return {name, kind, true}; }

AttributeDef Optional(absl::string_view name, AttributeKind kind) { return {name, kind}; }

AttributeDef Defaulted(absl::string_view name, Attribute value) {
  return {name, KindOf(value), false, std::move(value)};
}

AttributeDef OneOf(absl::string_view name, std::vector<absl::string_view> choices) {
  return {name, AttributeKind::kString, false, std::string(choices.front()), std::move(choices)};
}

const AttributeDef* OpDef::FindAttribute(absl::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

const OpList& AllOps() {
  static const OpList& ops = *[] {
    auto* list = new OpList;
    // Growing would touch fresh pages at every start.
    list->reserve(256);
    DefineAllOps(*list);
    std::sort(list->begin(), list->end(),
              [](const OpDef& a, const OpDef& b) { return a.name < b.name; });
    return list;
  }();
  return ops;
}

const OpDef* FindOp(absl::string_view name) {
  const OpList& ops = AllOps();
  const auto found = std::ranges::lower_bound(ops, name, {}, &OpDef::name);
  return found != ops.end() && found->name == name ? &*found : nullptr;
}

}  // namespace strop
