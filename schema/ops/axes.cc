#include "schema/ops/axes.h"

#include <algorithm>

#include "schema/ops/math/reductions.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// As the node gives them, so maybe negative; empty if it names none.
std::optional<Dims> GivenAxes(const Node& node) {
  const AxisNaming& naming = node.op->axes;
  if (naming.get != nullptr) return naming.get(node.params);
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
  const std::optional<Dims> given = GivenAxes(node);
  if (!given) return std::nullopt;
  if (!given->empty()) {
    const absl::StatusOr<Dims> axes = CheckAxes(*given, rank);
    return axes.ok() ? std::optional(*axes) : std::nullopt;
  }
  if (const auto* reduce = node.params.Find<ReduceParams>();
      reduce && reduce->noop_with_empty_axes) {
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
  RenamedAxes renamed{node.params};
  if (naming.input >= 0) {
    renamed.axes_input = Tensor::OfInts(axes);
  } else {
    naming.set(renamed.params, axes);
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
