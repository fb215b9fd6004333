#include "schema/formats/onnx/packed_tensors.h"

#include <algorithm>

#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// The bound of a slice that starts after `axis`.
int64_t BoundAfter(int64_t axis) { return axis == -1 ? kMaxRank : axis + 1; }

Value* PartOfList(Decomposer& builder, Value* list, int64_t start, int64_t end) {
  return builder.Slice(list, 0, builder.Ints({start}), builder.Ints({end}));
}

Value* Flattened(Decomposer& builder, Value* tensor) {
  return builder.ReshapeTo(tensor, {builder.Unsqueeze(builder.Add(op::kSize, {tensor}), {0})});
}

Value* RunningTotal(Decomposer& builder, Value* numbers) {
  return builder.Add(op::kCumSum, {numbers, builder.Scalar(DataType::kI64, 0)});
}

Value* ShapeRow(Decomposer& builder, Value* sizes) {
  Value* padded =
      builder.Concat({builder.SizeOfAxis(sizes, 0), sizes, builder.Ints(Dims(kMaxRank, 1))});
  return builder.Reshape(PartOfList(builder, padded, 0, kPackedShapeWidth), {1, kPackedShapeWidth});
}

// The sizes in a row of `shapes`. Those that are common are constants, which shape inference sees.
Value* SizesInRow(Decomposer& builder, Value* row, const CommonShape& common) {
  if (!common.shape()) {
    return builder.Slice(PartOfList(builder, row, 1, kPackedShapeWidth), 0, builder.Ints({0}),
                         PartOfList(builder, row, 0, 1));
  }
  std::vector<Value*> sizes = {builder.Ints({})};
  for (const Dim& size : *common.shape()) {
    const int64_t column = std::ssize(sizes);
    sizes.push_back(size.is_constant() ? builder.Ints({size.value()})
                                       : PartOfList(builder, row, column, column + 1));
  }
  return builder.Concat(std::move(sizes));
}

// On each axis. The data is too short for these sizes unless all tensors have them.
Value* LargestSizes(Decomposer& builder, const PackedTensors& packed) {
  Value* largest =
      builder.Add(op::kReduceMax, {packed.shapes, builder.Ints({0})}, {.keepdims = false});
  return SizesInRow(builder, builder.Add(op::kMax, {largest, builder.Ints({0})}), packed.common);
}

Value* DataAs(Decomposer& builder, const PackedTensors& packed, std::vector<Value*> sizes) {
  Value* shape = builder.Concat(std::move(sizes));
  return builder.ReshapeTo(WithLength(builder, packed.data, 0, builder.Count(shape)), {shape});
}

// For tensors [outer, sizes[i], inner] and their concatenation [outer, total, inner]: which row of
// the packed data each row of the concatenation is, as [outer, total].
Value* PackedRowOrder(Decomposer& builder, Value* sizes, Value* outer, Value* total) {
  Value* one = builder.Ints({1});
  Value* ends = RunningTotal(builder, sizes);
  // An index along the axis belongs to the tensor after all those that have ended by then.
  Value* endings =
      builder.Add(op::kScatterElements,
                  {builder.Add(op::kExpand, {builder.Ints({0}), builder.Plus(total, one)}), ends,
                   builder.Add(op::kExpand, {one, builder.SizeOfAxis(ends, 0)})},
                  {.scatter = {.reduction = ScatterParams::Reduction::kAdd}});
  Value* owner = builder.Slice(RunningTotal(builder, endings), 0, builder.Ints({0}), total);
  Value* size = builder.Add(op::kGather, {sizes, owner});
  Value* start = builder.Add(op::kSub, {builder.Add(op::kGather, {ends, owner}), size});
  // start * outer + o * size + (index - start)
  Value* first = builder.Plus(builder.Add(op::kMul, {start, builder.Add(op::kSub, {outer, one})}),
                              builder.Iota(total));
  return builder.Plus(first, builder.Add(op::kMul, {builder.AsColumn(builder.Iota(outer)), size}));
}

Value* DataOfPieces(Decomposer& builder, const Pieces& pieces) {
  const auto& [whole, axis, starts, sizes, keeps_axis] = pieces;
  if (axis == 0) return whole;
  if (sizes == nullptr) return builder.RotateAxes(whole, 0, axis, BoundAfter(axis));
  Value* outer = builder.Count(builder.SizesOfAxes(whole, 0, axis));
  Value* total = builder.SizeOfAxis(whole, axis);
  Value* row_count = builder.Add(op::kMul, {outer, total});
  Value* rows =
      builder.ReshapeTo(whole, {row_count, builder.Count(SizesAfterAxis(builder, whole, axis))});
  Value* order = builder.ReshapeTo(PackedRowOrder(builder, sizes, outer, total),
                                   {row_count, builder.Ints({1})});
  return builder.Add(op::kScatterND, {rows, order, rows});
}

}  // namespace

bool Generalize(std::optional<Shape>& shape, const std::optional<Shape>& other) {
  if (!shape) return false;
  if (!other || other->size() != shape->size()) {
    shape.reset();
    return true;
  }
  bool changed = false;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    Dim& size = (*shape)[axis];
    if (!size.is_constant() || size == (*other)[axis]) continue;
    size = Dim::Unknown();
    changed = true;
  }
  return changed;
}

CommonShape::CommonShape(std::optional<Shape> shape)
    : has_members_(true), shape_(std::move(shape)) {
  if (!shape_) return;
  // A symbol means nothing in another graph.
  for (Dim& size : *shape_) {
    if (!size.is_constant()) size = Dim::Unknown();
  }
}

bool CommonShape::Include(const CommonShape& other) {
  if (!other.has_members_) return false;
  if (has_members_) return Generalize(shape_, other.shape_);
  *this = other;
  return true;
}

CommonShape Pieces::common_shape() const {
  if (!CheckAxis(axis, std::max<int64_t>(whole->rank(), 0)).ok()) return CommonShape(std::nullopt);
  Shape shape = *whole->type.shape;
  const auto place = shape.begin() + WrapAxis(axis, whole->rank());
  *place = sizes == nullptr ? 1 : Dim::Unknown();
  if (!keeps_axis) shape.erase(place);
  return CommonShape(std::move(shape));
}

Value* SizesAfterAxis(Decomposer& builder, Value* tensor, int64_t axis) {
  return builder.SizesOfAxes(tensor, BoundAfter(axis));
}

Value* WithLength(Decomposer& builder, Value* tensor, int64_t axis, Value* length) {
  // A Reshape would not do: the optimizer takes it to be valid, and drops the computed size.
  return builder.Add(op::kSplit, {tensor, length}, {.axis = axis});
}

PackedTensors PackTensor(Decomposer& builder, Value* tensor) {
  return {Flattened(builder, tensor), ShapeRow(builder, builder.Add(op::kShape, {tensor})),
          CommonShape(tensor->type.shape)};
}

PackedTensors PackPieces(Decomposer& builder, const Pieces& pieces) {
  const auto& [whole, axis, starts, sizes, keeps_axis] = pieces;
  // A size of -1 marks the column in which the pieces differ.
  const Dims own = !keeps_axis ? Dims() : Dims{sizes == nullptr ? 1 : -1};
  Value* row =
      ShapeRow(builder, builder.Concat({builder.SizesOfAxes(whole, 0, axis), builder.Ints(own),
                                        SizesAfterAxis(builder, whole, axis)}));
  Value* shapes =
      sizes == nullptr
          ? builder.Add(op::kExpand,
                        {row, builder.Concat({builder.SizeOfAxis(whole, axis), builder.Ints({1})})})
          : builder.Add(op::kWhere, {builder.Add(op::kEqual, {row, builder.Ints({-1})}),
                                     builder.AsColumn(sizes), row});
  return {Flattened(builder, DataOfPieces(builder, pieces)), shapes, pieces.common_shape()};
}

PackedTensors PackTogether(Decomposer& builder, DataType element,
                           absl::Span<const PackedTensors> parts) {
  if (parts.empty()) {
    return {builder.AddConstant(Tensor::Zeros(element, {0})),
            builder.AddConstant(Tensor::Zeros(DataType::kI64, {0, kPackedShapeWidth}))};
  }
  if (parts.size() == 1) return parts.front();
  std::vector<Value*> data;
  std::vector<Value*> shapes;
  CommonShape common;
  for (const PackedTensors& part : parts) {
    data.push_back(part.data);
    shapes.push_back(part.shapes);
    common.Include(part.common);
  }
  return {builder.Concat(std::move(data)), builder.Concat(std::move(shapes)), common};
}

PackedTensors WithOffsets(Decomposer& builder, PackedTensors packed) {
  if (packed.offsets != nullptr) return packed;
  Value* sizes =
      builder.Slice(packed.shapes, 1, builder.Ints({1}), builder.Ints({kPackedShapeWidth}));
  Value* counts = builder.Add(op::kReduceProd, {sizes, builder.Ints({1})}, {.keepdims = false});
  packed.offsets = builder.Concat({builder.Ints({0}), RunningTotal(builder, counts)});
  return packed;
}

Value* UnpackTensor(Decomposer& builder, const PackedTensors& packed, Value* position) {
  const std::optional<Shape>& shape = packed.common.shape();
  Value* count = builder.SizeOfAxis(packed.shapes, 0);
  if (const std::optional<Dims> dims = shape ? ToDims(*shape) : std::nullopt) {
    // No shape depends on data then, so the stage goes on.
    Value* stacked = builder.ReshapeTo(packed.data, {count, builder.Ints(*dims)});
    return builder.Add(op::kGather, {stacked, builder.AsScalar(position)});
  }
  Value* row = builder.Add(op::kGather, {packed.shapes, builder.AsScalar(position)});
  Value* sizes = SizesInRow(builder, row, packed.common);
  // The offsets are one more than the tensors.
  Value* from_end =
      builder.Cast(builder.Add(op::kLess, {position, builder.Ints({0})}), DataType::kI64);
  Value* start = builder.Add(op::kGather, {WithOffsets(builder, packed).offsets,
                                           builder.Add(op::kSub, {position, from_end})});
  Value* data = builder.Slice(packed.data, 0, start, builder.Plus(start, builder.Count(sizes)));
  return builder.ReshapeTo(data, {sizes});
}

PackedTensors SlicePacked(Decomposer& builder, const PackedTensors& packed, Value* first,
                          Value* end) {
  Value* offsets = WithOffsets(builder, packed).offsets;
  return {builder.Slice(packed.data, 0, builder.Add(op::kGather, {offsets, first}),
                        builder.Add(op::kGather, {offsets, end})),
          builder.Slice(packed.shapes, 0, first, end), packed.common};
}

Value* ConcatPacked(Decomposer& builder, const PackedTensors& packed, int64_t axis) {
  Value* largest = LargestSizes(builder, packed);
  Value* before = PartOfList(builder, largest, 0, axis);
  Value* after = PartOfList(builder, largest, BoundAfter(axis), kMaxRank);
  // Gather refuses an axis that the tensors lack.
  Value* column = builder.Add(op::kGather, {builder.Iota(builder.SizeOfAxis(largest, 0)),
                                            builder.AsScalar(builder.Ints({axis}))});
  Value* sizes = builder.Add(
      op::kGather, {packed.shapes, builder.Plus(column, builder.Like(column, 1))}, {.axis = 1});
  Value* total = builder.Add(op::kReduceSum, {sizes});
  if (axis == 0) return DataAs(builder, packed, {total, after});
  Value* outer = builder.Count(before);
  Value* rows =
      DataAs(builder, packed, {builder.Add(op::kMul, {outer, total}), builder.Count(after)});
  Value* joined = builder.Add(op::kGather, {rows, PackedRowOrder(builder, sizes, outer, total)});
  return builder.ReshapeTo(joined, {before, total, after});
}

Value* StackPacked(Decomposer& builder, const PackedTensors& packed, int64_t axis) {
  Value* stacked = DataAs(builder, packed,
                          {builder.SizeOfAxis(packed.shapes, 0), LargestSizes(builder, packed)});
  return axis == 0 ? stacked : builder.RotateAxes(stacked, 0, 1, BoundAfter(axis));
}

}  // namespace strop::onnx
