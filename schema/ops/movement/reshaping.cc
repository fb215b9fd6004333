#include "schema/ops/movement/reshaping.h"

#include <algorithm>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::Status SetReshaped(Inference& node, Shape shape) {
  node.SetShape(std::move(shape));
  if (SizeList elements = node.TrackedInts(0)) node.SetElements(*std::move(elements));
  return absl::OkStatus();
}

absl::Status InferIdentity(Inference& node) { return SetReshaped(node, node.shape()); }

// Whether an entry of Reshape's shape can be taken literally. A symbolic one could be -1, unless it
// is provably not negative or is a size of the input. It could also be 0, which would copy the
// input's size; it is assumed not to be. The rule runs again with concrete sizes before any kernel
// does.
bool StandsForItself(const Dim& size, const Shape& input) {
  return size.IsNonNegative() || std::ranges::find(input, size) != input.end();
}

// The product of the nonzero sizes. Unknown if any is symbolic, since that might be 0 too.
Dim ProductWithoutZeros(Shape shape) {
  std::erase(shape, Dim(0));
  return ToDims(shape) ? Product(shape) : Dim::Unknown();
}

absl::Status InferReshape(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const SizeList asked, ReadSizes(node, 1, "shape"));
  if (!asked) return absl::OkStatus();
  const auto refusal = [&](absl::string_view reason) {
    return Invalid("the shape ", ToString(node.shape()), " cannot become ", ToString(*asked), ": ",
                   reason);
  };
  Shape shape = *asked;
  Dim* inferred = nullptr;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& size = shape[axis];
    if (size == -1) {
      if (inferred != nullptr) return refusal("only one size may be -1");
      inferred = &size;
      size = 1;
    } else if (size == 0 && !node.params<ReshapeParams>().allowzero) {
      if (axis >= node.rank()) return refusal("a 0 has no size to copy");
      size = node.shape()[axis];
    } else if (!StandsForItself(size, node.shape())) {
      if (size.is_constant()) return refusal("a size is negative");
      size = Dim::Unknown();
    }
  }
  const Dim count = Product(node.shape());
  if (inferred != nullptr) {
    if (Product(shape) != 0) {
      *inferred = FloorDivide(count, Product(shape));
    } else if (node.params<ReshapeParams>().allowzero) {
      // Beside a literal 0, the -1 is inferred from the nonzero sizes, as in LiteRT and ONNX
      // Runtime.
      *inferred = FloorDivide(ProductWithoutZeros(node.shape()), ProductWithoutZeros(shape));
    } else {
      return refusal("beside a size of 0, -1 could be anything");
    }
  }
  if (Differ(Product(shape), count)) return refusal("the element counts differ");
  return SetReshaped(node, std::move(shape));
}

absl::Status InferFlatten(Inference& node) {
  int64_t axis = node.params<FlattenParams>().axis;
  if (axis != node.rank()) {
    STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, node.rank()));
  }
  const absl::Span<const Dim> shape = node.shape();
  return SetReshaped(node, {Product(shape.first(axis)), Product(shape.subspan(axis))});
}

absl::Status InferSqueeze(Inference& node) {
  Shape shape = node.shape();
  if (!node.has_input(1)) {
    const auto may_be_one = [](const Dim& size) {
      return !size.is_constant() && !(size - 2).IsNonNegative();
    };
    if (std::ranges::any_of(shape, may_be_one)) return absl::OkStatus();
    std::erase(shape, Dim(1));
    return SetReshaped(node, std::move(shape));
  }
  STROP_ASSIGN_OR_RETURN(std::optional<Dims> axes, ReadAxes(node, 1, node.rank()));
  if (!axes) return absl::OkStatus();
  std::sort(axes->begin(), axes->end());
  std::ranges::reverse(*axes);
  for (const int64_t axis : *axes) {
    if (Differ(shape[axis], 1)) {
      return Invalid("axis ", axis, " of the shape ", ToString(node.shape()), " is not of size 1");
    }
    shape.erase(shape.begin() + axis);
  }
  return SetReshaped(node, std::move(shape));
}

absl::Status InferUnsqueeze(Inference& node) {
  const Dim added = Product(node.shape(1));
  if (!added.is_constant()) return ReadSizes(node, 1, "axes").status();
  STROP_ASSIGN_OR_RETURN(std::optional<Dims> axes, ReadAxes(node, 1, node.rank() + added.value()));
  if (!axes) return SetReshaped(node, UnknownShape(node.rank() + added.value()));
  std::sort(axes->begin(), axes->end());
  Shape shape = node.shape();
  for (const int64_t axis : *axes) shape.insert(shape.begin() + axis, 1);
  return SetReshaped(node, std::move(shape));
}

absl::Status InferShapeOp(Inference& node) {
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(WrapAxis(axis, node.rank()), 0, node.rank());
  };
  const auto& params = node.params<ShapeParams>();
  const int64_t start = bound(params.start);
  const int64_t end = params.end ? std::max(start, bound(*params.end)) : node.rank();
  node.SetShape({end - start});
  node.SetElements({node.shape().begin() + start, node.shape().begin() + end});
  return absl::OkStatus();
}

absl::Status InferSizeOp(Inference& node) {
  node.SetShape({});
  node.SetElements({Product(node.shape())});
  return absl::OkStatus();
}

}  // namespace

void DefineReshapingOps(OpList& ops) {
  const auto add = [&](OpDef op) {
    op.reshapes = true;
    op.infallible = true;
    op.shaping_inputs = 0b10;
    ops.push_back(op);
  };
  add({op::kIdentity, "T -> T", InferIdentity});
  add({op::kReshape, "T I -> T", InferReshape});
  add({op::kFlatten, "T -> T", InferFlatten});
  add({op::kSqueeze, "T I? -> T", InferSqueeze});
  add({op::kUnsqueeze, "T I -> T", InferUnsqueeze});

  ops.push_back(
      {.id = op::kShape, .signature = "T -> l", .infer = InferShapeOp, .reads_only_shapes = true});
  ops.push_back(
      {.id = op::kSize, .signature = "T -> l", .infer = InferSizeOp, .reads_only_shapes = true});
}

}  // namespace strop
