#include "schema/ops/axes.h"

#include <algorithm>

#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// As the node spells them; empty if it names none.
std::optional<Dims> SpelledAxes(const Node& node) {
  const AxisNaming& naming = node.op->axes;
  if (const Attribute* attribute = node.attrs.Find(naming.attribute)) {
    if (const auto* axis = std::get_if<int64_t>(attribute)) return Dims{*axis};
    return std::get<Dims>(*attribute);
  }
  const Value* input = naming.input >= 0 ? node.input(naming.input) : nullptr;
  if (input == nullptr) return Dims{};
  if (!input->constant || input->constant.count() == 0) return std::nullopt;
  const std::vector<int64_t> axes = input->constant.Load().ToInts();
  return Dims(axes.begin(), axes.end());
}

}  // namespace

std::optional<Dims> NamedAxes(const Node& node) {
  const AxisNaming& naming = node.op->axes;
  if (!naming || node.input(0)->rank() < 0) return std::nullopt;
  const int64_t rank = node.input(0)->rank();
  const std::optional<Dims> spelled = SpelledAxes(node);
  if (!spelled) return std::nullopt;
  if (!spelled->empty()) {
    const absl::StatusOr<Dims> axes = CheckAxes(*spelled, rank);
    return axes.ok() ? std::optional(*axes) : std::nullopt;
  }
  if (node.attrs.Has("noop_with_empty_axes") && node.attrs.Flag("noop_with_empty_axes")) {
    return std::nullopt;
  }
  if (naming.count_input < 0) return AllAxes(rank);
  const std::optional<Dims> counted = node.input(naming.count_input)->dims();
  if (!counted || ElementCount(*counted) > rank) return std::nullopt;
  return AllAxes(ElementCount(*counted));
}

RenamedAxes RenameAxes(const Node& node, DimSpan named, DimSpan new_position) {
  const Dims axes = Permuted(Dims(new_position.begin(), new_position.end()), named);
  const AxisNaming& naming = node.op->axes;
  RenamedAxes renamed{node.attrs};
  if (naming.input >= 0) {
    renamed.axes_input = Tensor::OfInts(axes);
  } else if (node.op->FindAttribute(naming.attribute)->kind == AttributeKind::kInt) {
    renamed.attrs.Set(naming.attribute, axes.front());
  } else {
    renamed.attrs.Set(naming.attribute, axes);
  }
  return renamed;
}

Dims WithoutAxes(DimSpan order, DimSpan dropped) {
  Dims rest;
  for (const int64_t axis : order) {
    if (std::ranges::count(dropped, axis) > 0) continue;
    rest.push_back(axis - std::ranges::count_if(dropped, [&](int64_t d) { return d < axis; }));
  }
  return rest;
}

}  // namespace strop
