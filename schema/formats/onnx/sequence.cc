#include "schema/formats/onnx/sequence.h"

#include <algorithm>

#include "schema/graph/inference.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// A longer list of segments is packed into one, so that importing a chain of insertions takes
// linear time.
constexpr size_t kMostSegments = 256;

template <typename Tensors>
Sequence::Segments OneSegment(const Tensors& tensors) {
  return {std::make_shared<const Segment>(Segment{tensors})};
}

bool IsOneTensor(const std::shared_ptr<const Segment>& segment) {
  return std::holds_alternative<Value*>(segment->tensors);
}

Value* PieceAt(Decomposer& builder, const Pieces& pieces, Value* position) {
  if (pieces.sizes == nullptr) {
    return builder.Add(op::kGather,
                       {pieces.whole, pieces.keeps_axis ? position : builder.AsScalar(position)},
                       {.axis = pieces.axis});
  }
  Value* start = builder.Add(op::kGather, {pieces.starts, position});
  Value* size = builder.Add(op::kGather, {pieces.sizes, position});
  return builder.Slice(pieces.whole, pieces.axis, start, builder.Plus(start, size));
}

}  // namespace

Sequence Sequence::Of(Value* tensor) { return Sequence(tensor->type.element, OneSegment(tensor)); }

Sequence Sequence::Of(const Pieces& pieces) {
  return Sequence(pieces.whole->type.element, OneSegment(pieces));
}

Sequence Sequence::Of(const PackedTensors& packed) {
  return Sequence(packed.data->type.element, OneSegment(packed));
}

CommonShape Sequence::common_shape() const {
  CommonShape common;
  for (const auto& segment : segments_) {
    if (const auto* pieces = std::get_if<Pieces>(&segment->tensors)) {
      common.Include(pieces->common_shape());
    } else if (const auto* packed = std::get_if<PackedTensors>(&segment->tensors)) {
      common.Include(packed->common);
    } else {
      common.Include(CommonShape(std::get<Value*>(segment->tensors)->type.shape));
    }
  }
  return common;
}

Sequence Sequence::Part(size_t first, size_t end) const {
  return Sequence(element_, Segments(segments_.data() + first, segments_.data() + end));
}

Sequence Sequence::Captured(absl::FunctionRef<Value*(Value*)> capture) const {
  const auto replace = [&](std::initializer_list<Value**> values) {
    for (Value** value : values) {
      if (*value != nullptr) *value = capture(*value);
    }
  };
  Sequence inner(element_);
  for (const auto& outer : segments_) {
    Segment segment{outer->tensors, outer};
    if (auto* pieces = std::get_if<Pieces>(&segment.tensors)) {
      replace({&pieces->whole, &pieces->starts, &pieces->sizes});
    } else if (auto* packed = std::get_if<PackedTensors>(&segment.tensors)) {
      replace({&packed->data, &packed->shapes, &packed->offsets});
    } else {
      replace({&std::get<Value*>(segment.tensors)});
    }
    inner.segments_.push_back(std::make_shared<const Segment>(std::move(segment)));
  }
  return inner;
}

Sequence Sequence::Plus(Decomposer& builder, const Sequence& rest) const {
  Sequence both = *this;
  both.segments_.insert(both.segments_.end(), rest.segments_.begin(), rest.segments_.end());
  return both.segments_.size() > kMostSegments ? Of(both.Pack(builder)) : both;
}

PackedTensors Sequence::Pack(Decomposer& builder) const {
  std::vector<PackedTensors> parts;
  for (const auto& segment : segments_) {
    if (const auto* pieces = std::get_if<Pieces>(&segment->tensors)) {
      parts.push_back(PackPieces(builder, *pieces));
    } else if (const auto* packed = std::get_if<PackedTensors>(&segment->tensors)) {
      parts.push_back(*packed);
    } else {
      parts.push_back(PackTensor(builder, std::get<Value*>(segment->tensors)));
    }
  }
  return PackTogether(builder, element_, parts);
}

Sequence Sequence::ForRandomAccess(Decomposer& builder) const {
  if (segments_.size() == 1 && std::holds_alternative<Pieces>(segments_[0]->tensors)) return *this;
  return Of(WithOffsets(builder, Pack(builder)));
}

Value* Sequence::Length(Decomposer& builder) const {
  Value* length = builder.Ints({std::ranges::count_if(segments_, IsOneTensor)});
  for (const auto& segment : segments_) {
    if (const auto* pieces = std::get_if<Pieces>(&segment->tensors)) {
      length = builder.Plus(length, pieces->sizes != nullptr
                                        ? builder.SizeOfAxis(pieces->sizes, 0)
                                        : builder.SizeOfAxis(pieces->whole, pieces->axis));
    } else if (const auto* packed = std::get_if<PackedTensors>(&segment->tensors)) {
      length = builder.Plus(length, builder.SizeOfAxis(packed->shapes, 0));
    }
  }
  return length;
}

std::optional<size_t> Sequence::SegmentAt(const Value& position) const {
  const std::optional<Shape> known = KnownElements(position);
  if (!known || known->size() != 1 || !known->front().is_constant()) return std::nullopt;
  const int64_t index = known->front().value();
  const int64_t count = std::ssize(segments_);
  if (index < -count || index >= count) return std::nullopt;
  const bool is_counted =
      index >= 0 ? std::all_of(segments_.begin(), segments_.begin() + index + 1, IsOneTensor)
                 : std::all_of(segments_.end() + index, segments_.end(), IsOneTensor);
  return is_counted ? std::optional<size_t>(WrapAxis(index, count)) : std::nullopt;
}

Value* Sequence::At(Decomposer& builder, Value* position) const {
  if (const std::optional<size_t> index = SegmentAt(*position)) {
    return builder.Add(op::kIdentity, {std::get<Value*>(segments_[*index]->tensors)});
  }
  const auto* pieces =
      segments_.size() == 1 ? std::get_if<Pieces>(&segments_[0]->tensors) : nullptr;
  return pieces != nullptr ? PieceAt(builder, *pieces, position)
                           : UnpackTensor(builder, Pack(builder), position);
}

Sequence Sequence::Insert(Decomposer& builder, Value* position, Value* tensor) const {
  if (KnownElements(*position) == Shape{0}) return Of(tensor).Plus(builder, *this);
  if (const std::optional<size_t> index = SegmentAt(*position)) {
    return Part(0, *index).Plus(builder, Of(tensor)).Plus(builder, From(*index));
  }
  const PackedTensors packed = WithOffsets(builder, Pack(builder));
  Value* length = Length(builder);
  // There is one more place than tensors, and -1 is the one before the last. Gather checks the
  // range.
  Value* from_end =
      builder.Cast(builder.Add(op::kLess, {position, builder.Ints({0})}), DataType::kI64);
  Value* place = builder.Add(op::kGather, {builder.Iota(builder.Plus(length, builder.Ints({1}))),
                                           builder.Add(op::kSub, {position, from_end})});
  return Of(SlicePacked(builder, packed, builder.Ints({0}), place))
      .Plus(builder, Of(tensor))
      .Plus(builder, Of(SlicePacked(builder, packed, place, length)));
}

Sequence Sequence::Erase(Decomposer& builder, Value* position) const {
  if (const std::optional<size_t> index = SegmentAt(*position)) {
    return Part(0, *index).Plus(builder, From(*index + 1));
  }
  const PackedTensors packed = WithOffsets(builder, Pack(builder));
  Value* length = Length(builder);
  Value* place = builder.Add(op::kGather, {builder.Iota(length), position});
  Value* next = builder.Plus(place, builder.Ints({1}));
  return Of(SlicePacked(builder, packed, builder.Ints({0}), place))
      .Plus(builder, Of(SlicePacked(builder, packed, next, length)));
}

absl::StatusOr<Value*> Sequence::Concat(Decomposer& builder, int64_t axis, bool new_axis) const {
  if (!segments_.empty() && std::ranges::all_of(segments_, IsOneTensor)) {
    std::vector<Value*> parts;
    for (const auto& segment : segments_) {
      Value* tensor = std::get<Value*>(segment->tensors);
      parts.push_back(new_axis ? builder.Unsqueeze(tensor, {axis}) : tensor);
    }
    return builder.Add(op::kConcat, std::move(parts), {.axis = axis});
  }
  const PackedTensors packed = Pack(builder);
  if (const std::optional<Shape>& shape = packed.common.shape()) {
    STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, std::ssize(*shape) + (new_axis ? 1 : 0)));
  }
  STROP_RETURN_IF_ERROR(CheckAxis(axis, kMaxRank).status());
  return new_axis ? StackPacked(builder, packed, axis) : ConcatPacked(builder, packed, axis);
}

}  // namespace strop::onnx
