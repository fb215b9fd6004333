// Operators on image coordinates: sampling grids, centre crops and unpooling.
#include "schema/formats/onnx/adapters.h"
#include "schema/graph/inference.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// The centres of `size` pixels, where -1 and 1 are the image's edges or its outer centres.
Value* GridLine(Decomposer& builder, Value* size, bool aligns_corners) {
  Value* last = builder.Add(op::kSub, {size, builder.Ints({1})});
  Value* span = aligns_corners ? builder.Add(op::kMax, {last, builder.Ints({1})}) : size;
  Value* doubled = builder.Add(op::kMul, {builder.Iota(size), builder.Ints({2})});
  Value* offsets = builder.Add(op::kSub, {doubled, aligns_corners ? span : last});
  return builder.Add(op::kDiv,
                     {builder.Cast(offsets, DataType::kF64), builder.Cast(span, DataType::kF64)});
}

// Whether MaxUnpool's output_shape provably is what its window gives anyway.
bool IsUsualUnpooledShape(NodeImport& node) {
  const Value* usual = node.AddWithAttributes(op::kMaxUnpool, {node.input(0), node.input(1)});
  return usual->type.shape && KnownElements(*node.input(2)) == usual->type.shape;
}

}  // namespace

absl::Status ImportAffineGrid(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t aligns_corners, node.TakeOr<int64_t>("align_corners", 0));
  Value* theta = node.input(0);
  Value* size = node.input(1);
  if (theta->rank() >= 0) {
    STROP_RETURN_IF_ERROR(CheckRank(theta, "theta", 3, 3));
    const Dim& rows = (*theta->type.shape)[1];
    if (Differ(rows, 2) && Differ(rows, 3)) {
      return Invalid("theta is ", ToString(theta->type), ", not for 2 or 3 axes");
    }
  }

  Decomposer& builder = node.builder;
  const auto part = [&](Value* sizes, int64_t start, int64_t end) {
    return builder.Slice(sizes, 0, builder.Ints({start}), builder.Ints({end}));
  };
  Value* image = part(size, 2, kMaxRank);
  Value* axes = builder.SizeOfAxis(image, 0);
  // The number of axes may be unknown, so a flat image counts as a volume one pixel deep.
  Value* volume = part(builder.Concat({builder.Ints({1}), image}), -3, kMaxRank);
  Value* column = builder.Concat({volume, builder.Ints({1})});
  // Homogeneous coordinates, x first.
  std::vector<Value*> coordinates;
  for (int64_t axis = 3; axis-- > 0;) {
    Dims along(4 - axis, 1);
    along.front() = -1;
    Value* line = builder.Reshape(
        GridLine(builder, part(volume, axis, axis + 1), aligns_corners != 0), along);
    coordinates.push_back(
        builder.Add(op::kExpand, {builder.Cast(line, theta->type.element), column}));
  }
  Value* places = builder.Slice(builder.Concat(coordinates, -1), -1, builder.Ints({0}), axes);
  Value* ones = builder.Add(op::kExpand, {builder.Like(theta, 1), column});
  Value* points = builder.Add(op::kFlatten, {builder.Concat({places, ones}, -1)}, {.axis = -1});
  Value* moved = builder.Add(op::kMatMul, {points, builder.Transpose(theta, {0, 2, 1})});
  return node.Yield(builder.ReshapeTo(moved, {part(size, 0, 1), image, axes}));
}

// A Pad, whose negative amounts crop. Of an odd difference, the extra element is at the end.
absl::Status ImportCenterCropPad(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Dims axis_list, node.TakeOr<Dims>("axes", {}));
  Decomposer& builder = node.builder;
  Value* axes = axis_list.empty() ? nullptr : builder.Ints(axis_list);
  Value* sizes = builder.Add(op::kShape, {node.input(0)});
  if (axes != nullptr) sizes = builder.Add(op::kGather, {sizes, axes});
  Value* growth = builder.Add(op::kSub, {builder.Cast(node.input(1), DataType::kI64), sizes});
  Value* before = builder.Add(op::kDiv, {growth, builder.Ints({2})});
  Value* pads = builder.Concat({before, builder.Add(op::kSub, {growth, before})});
  return node.Yield(builder.Add(op::kPad, {node.input(0), pads, nullptr, axes}));
}

// ONNX's tests take the indices as offsets into the shape that the window gives, and ONNX Runtime
// into output_shape. Only the node that produces them shows which is meant.
absl::Status ImportMaxUnpool(NodeImport& node) {
  const Node* source = node.input(1)->producer;
  if (node.input(2) == nullptr || (source != nullptr && source->Is(op::kMaxPool)) ||
      IsUsualUnpooledShape(node)) {
    return node.Emit();
  }
  return Unsupported(
      "an output_shape with indices that do not come straight from MaxPool is not supported: "
      "runtimes disagree on what they count");
}

}  // namespace strop::onnx
