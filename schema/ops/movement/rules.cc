#include "schema/ops/movement/rules.h"

namespace strop {

Dim Smaller(const Dim& a, const Dim& b) {
  if ((b - a).IsNonNegative()) return a;
  return (a - b).IsNonNegative() ? b : Dim::Unknown();
}

Dim Larger(const Dim& a, const Dim& b) { return a + b - Smaller(a, b); }

Shape UnknownShape(int64_t rank) {
  Shape shape(rank, Dim::Unknown());
  return shape;
}

Dim BetterKnown(const Dim& a, const Dim& b) { return b.is_constant() || a.is_unknown() ? b : a; }

absl::Status CheckList(const Inference& node, int input, absl::string_view what, int64_t longest) {
  const Dim length = Product(node.shape(input));
  if (node.rank(input) > 1 || (length.is_constant() && length.value() > longest)) {
    return Invalid(what, " has the shape ", ToString(node.shape(input)),
                   ", and must be a list of at most ", longest, " numbers");
  }
  return absl::OkStatus();
}

absl::Status CheckSingle(const Inference& node, int input, absl::string_view what) {
  if (!node.has_input(input) || !Differ(Product(node.shape(input)), 1)) return absl::OkStatus();
  return Invalid(what, " has the shape ", ToString(node.shape(input)), ", and must be one number");
}

absl::StatusOr<SizeList> ReadSizes(Inference& node, int input, absl::string_view what,
                                   int64_t longest) {
  STROP_RETURN_IF_ERROR(CheckList(node, input, what, longest));
  SizeList sizes = node.Ints(input);
  if (!sizes) {
    const Dim length = Product(node.shape(input));
    return length.is_constant() ? SizeList(UnknownShape(length.value())) : std::nullopt;
  }
  for (const Dim& size : *sizes) {
    if (size.is_constant() && (size.value() > kMaxTensorBytes || size.value() < -kMaxTensorBytes)) {
      return Invalid(what, " holds ", size.value(), ", which is too large");
    }
  }
  return sizes;
}

absl::StatusOr<std::optional<Dims>> ReadAxes(Inference& node, int input, int64_t rank) {
  STROP_RETURN_IF_ERROR(CheckList(node, input, "axes", kMaxRank));
  std::optional<Dims> axes = node.ConstantInts(input);
  if (axes) {
    STROP_ASSIGN_OR_RETURN(axes, CheckAxes(*axes, rank));
  }
  return axes;
}

void TrackStrided(Inference& node, DimSpan dims, int64_t offset, DimSpan strides, int output) {
  if (!CheckDims(node.type(), dims).ok() || ElementCount(dims) > kMostTrackedElements) return;
  const SizeList source = node.TrackedInts(0);
  if (!source) return;
  Shape elements(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    elements[i] = (*source)[offset + OffsetOf(IndexAt(i, dims), strides)];
  }
  node.SetElements(std::move(elements), output);
}

}  // namespace strop
