#include "schema/ops/shape_rules.h"

#include <algorithm>

#include "schema/tensor/broadcast_size.h"

namespace strop {

absl::Status InferSameShape(Inference& node) {
  node.SetShape(node.shape());
  return absl::OkStatus();
}

absl::Status InferBroadcast(Inference& node) {
  Shape shape;
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    STROP_ASSIGN_OR_RETURN(shape, Broadcast(shape, node.shape(i)));
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = result[result.size() - shorter.size() + i];
    const Dim& other = shorter[i];
    if (size.is_constant() && other.is_constant() && size != other && size != 1 && other != 1) {
      return Invalid("the shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
    size = BroadcastSize(size, other);
  }
  return result;
}

absl::Status CheckBroadcastsTo(const Shape& shape, const Shape& target, absl::string_view what) {
  const auto fits = [](const Dim& size, const Dim& to) {
    return !Differ(size, 1) || !Differ(size, to);
  };
  if (shape.size() > target.size() ||
      !std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits)) {
    return Invalid(what, " has the shape ", ToString(shape), ", which does not broadcast to ",
                   ToString(target));
  }
  return absl::OkStatus();
}

absl::Status CheckShape(const Shape& shape, const Shape& expected, absl::string_view what) {
  if (std::ranges::equal(shape, expected, std::not_fn(Differ))) return absl::OkStatus();
  return Invalid(what, " has the shape ", ToString(shape), ", not ", ToString(expected));
}

absl::StatusOr<int64_t> CheckAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    return Invalid("axis ", axis, " is out of range for a tensor of rank ", rank);
  }
  return WrapAxis(axis, rank);
}

absl::StatusOr<Dims> CheckAxes(DimSpan axes, int64_t rank) {
  Dims result;
  for (const int64_t given : axes) {
    STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(given, rank));
    if (std::ranges::count(result, axis) > 0) return Invalid("axis ", axis, " is named twice");
    result.push_back(axis);
  }
  return result;
}

}  // namespace strop
