// Operators that read, change or fill shapes, and that join, split or pad tensors.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/tensor_lists.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::tflite {
namespace {

Converted ShapeOfInput(Operator& op) {
  return op.AsIndexOutput(op.Add(op::kShape, op.inputs()),
                          op.Options<wire::ShapeOptions>().output_type());
}

Converted RankOfInput(Operator& op) {
  return op.Cast(op.Add(op::kSize, {op.Add(op::kShape, op.inputs())}), DataType::kI32);
}

Converted ReshapeInput(Operator& op) {
  if (Value* sizes = op.input(1); sizes && sizes->rank() == 1 && op.type(1) == DataType::kI32) {
    return op.Reshape(op.input(), op.AsList(sizes));
  }
  Dims sizes = Items(op.Options<wire::ReshapeOptions>().shape());
  // Old TFLite converters could not write an empty list, so [0] stands for a scalar.
  if (sizes == Dims{0}) sizes.clear();
  return op.Reshape(op.input(), op.Ints(sizes));
}

Converted SqueezeInput(Operator& op) {
  Dims axes;
  for (int64_t axis : Items(op.Options<wire::SqueezeOptions>().axes())) {
    if (op.input()->rank() >= 0) {
      STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, op.input()->rank()));
    }
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    if (axes.size() > kMaxRank) return Invalid("it names more than ", kMaxRank, " axes");
  }
  return op.Add(op::kSqueeze, {op.input(), axes.empty() ? nullptr : op.Ints(axes)});
}

// One node, whose second input is a list.
Convert WithList(OpId id) {
  return [id](Operator& op) { return op.Add(id, {op.input(), op.AsList(op.input(1))}); };
}

Converted TransposeInput(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const Dims axes, op.FixedInts(1, "the permutation"));
  STROP_ASSIGN_OR_RETURN(const Dims permutation, CheckAxes(axes, std::ssize(axes)));
  return op.Transpose(op.input(), permutation);
}

Converted Fill(Operator& op) {
  return op.Add(op::kExpand, {op.AsScalar(op.input(1)), op.AsList(op.input(0))});
}

Converted ZerosLike(Operator& op) {
  return op.Add(op::kExpand, {op.Scalar(op.type(), 0), op.Sizes(op.input())});
}

Converted RangeOfNumbers(Operator& op) {
  Value* start = op.AsScalar(op.input(0));
  Value* limit = op.AsScalar(op.input(1));
  Value* delta = op.AsScalar(op.input(2));
  if (op.type() != DataType::kF32) return op.Add(op::kRange, {start, limit, delta});
  // TFLite divides in float32, so 0 to 0.3 by 0.1 has three elements. Range would give four.
  Value* count = op.Add(op::kDiv, {op.Add(op::kSub, {limit, start}), delta});
  Value* steps =
      op.Add(op::kRange, {op.Scalar(DataType::kF32, 0), count, op.Scalar(DataType::kF32, 1)});
  return op.Add(op::kAdd, {start, op.Add(op::kMul, {steps, delta})});
}

Converted BroadcastShapes(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t rank_a, op.ElementCountOf(0, "the first shape"));
  STROP_ASSIGN_OR_RETURN(const int64_t rank_b, op.ElementCountOf(1, "the second shape"));
  const auto widened = [&](Value* shape, int64_t rank) {
    return op.Join({op.Ints(Dims(std::max(rank_a, rank_b) - rank, 1)), op.AsList(shape)});
  };
  Value* a = widened(op.input(0), rank_a);
  Value* b = widened(op.input(1), rank_b);
  return op.Cast(op.Add(op::kWhere, {op.Add(op::kEqual, {a, op.Ints({1})}), b, a}), op.type());
}

Converted Concatenation(Operator& op) {
  if (Value* list = WriteListRow(op)) return list;
  const auto& options = op.Options<wire::ConcatOptions>();
  std::vector<Value*> parts;
  for (size_t i = 0; i < op.inputs().size(); ++i) {
    // LiteRT converts between the scales of uint8 parts, and copies int16 ones as they are.
    Value* part = op.type(i) == DataType::kI16 ? op.InputAtOutputScale(i) : op.RealInput(i);
    parts.push_back(part->rank() == 0 ? op.AsVector(part) : part);
  }
  return op.Activate(op.Add(op::kConcat, std::move(parts), {.axis = options.axis()}),
                     options.activation());
}

Converted Pack(Operator& op) {
  const int64_t axis = op.Options<wire::PackOptions>().axis();
  std::vector<Value*> parts = op.inputs();
  for (Value*& part : parts) part = op.Unsqueeze(part, {axis});
  return op.Add(op::kConcat, parts, {.axis = axis});
}

std::vector<Value*> SplitInto(Operator& op, Value* x, int64_t axis, Value* sizes) {
  return op.AddWithOutputs(op.output_count(), op::kSplit, {x, sizes}, {.axis = axis});
}

Converted Unpack(Operator& op) {
  const int64_t axis = op.Options<wire::UnpackOptions>().axis();
  std::vector<Value*> parts = SplitInto(op, op.input(), axis, op.Ints(Dims(op.output_count(), 1)));
  for (Value*& part : parts) part = op.Add(op::kSqueeze, {part, op.Ints({axis})});
  return parts;
}

// Inputs: axis, x. With the sizes given, Split refuses an axis that does not divide evenly.
Converted SplitEvenly(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, op.FixedAxis(0));
  Value* size = op.Calculate(op::kDiv, {op.Size(op.input(1), axis), op.Ints({op.output_count()})});
  return SplitInto(op, op.input(1), axis, op.Pick(size, Dims(op.output_count(), 0)));
}

// Inputs: x, sizes, axis. One size may be -1, for whatever is left.
Converted SplitBySizes(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, op.FixedAxis(2));
  Value* sizes = op.AsList(op.input(1));
  const std::optional<Dims> fixed = FixedContents(*sizes);
  if (fixed && std::ranges::count(*fixed, -1) == 0) return SplitInto(op, op.input(), axis, sizes);

  // The axis' size less all sizes, the -1 included, is what must be added to the -1.
  Value* shortfall = op.Size(op.input(), axis);
  for (int64_t i = 0; i < op.output_count(); ++i) {
    shortfall = op.Calculate(op::kSub, {shortfall, op.Pick(sizes, {i})});
  }
  Value* is_open = op.Calculate(op::kMax, {op.Calculate(op::kNeg, {sizes}), op.Ints({0})});
  Value* additions = op.Calculate(op::kMul, {is_open, shortfall});
  return SplitInto(op, op.input(), axis, op.Calculate(op::kAdd, {sizes, additions}));
}

// The file has a pair per axis; Pad takes all beginnings, then all ends.
Converted PadInput(Operator& op, PadParams::Mode mode) {
  STROP_ASSIGN_OR_RETURN(const int64_t count, op.ElementCountOf(1, "the list of paddings"));
  Value* pads = op.Pick(op.AsList(op.input(1)), Chain({Steps(0, count, 2), Steps(1, count, 2)}));
  Value* filler = op.input(2) == nullptr ? nullptr : op.AsScalar(op.input(2));
  return op.Add(op::kPad, {op.input(), pads, filler}, {.mode = mode});
}

Converted ConstantPad(Operator& op) { return PadInput(op, PadParams::Mode::kConstant); }

Converted MirrorPad(Operator& op) {
  switch (op.Options<wire::MirrorPadOptions>().mode()) {
    case wire::Mirror::Reflect:
      return PadInput(op, PadParams::Mode::kReflect);
    case wire::Mirror::Symmetric:
      return PadInput(op, PadParams::Mode::kSymmetric);
  }
  return Invalid("the mode is neither REFLECT nor SYMMETRIC");
}

// Puts dilation - 1 fillers after each element of an axis, then cuts off those after the last.
Converted Dilate(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(const Dims dilations, op.FixedInts(1, "the list of dilations"));
  if (std::ssize(dilations) != rank ||
      std::ranges::any_of(dilations, [](int64_t d) { return d < 1; })) {
    return Invalid("the dilations ", ToString(dilations), " do not suit an input of rank ", rank);
  }
  Value* x = op.input();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t gap = dilations[axis] - 1;
    if (gap == 0) continue;
    Value* size = op.Calculate(op::kMul, {op.Size(x, axis), op.Ints({dilations[axis]})});
    Value* sizes = op.Join({op.Sizes(x, 0, axis), size, op.Sizes(x, axis + 1)});
    x = op.Add(op::kPad, {op.Unsqueeze(x, {axis + 1}), op.Ints({0, gap}), op.AsScalar(op.input(2)),
                          op.Ints({axis + 1})});
    x = op.Add(op::kSlice, {op.Reshape(x, sizes), op.Ints({0}), op.Ints({-gap}), op.Ints({axis})});
  }
  return x;
}

}  // namespace

Converters ShapeConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {BROADCAST_ARGS, 2, BroadcastShapes},
      {BROADCAST_TO, 2, WithList(op::kExpand), kAnyNumbers},
      {CONCATENATION, InputCount::Many(), Concatenation, kStored},
      {DILATE, 3, Dilate, kAnyNumbers},
      {EXPAND_DIMS, 2, WithList(op::kUnsqueeze), kAnyNumbers},
      {FILL, 2, Fill, kAnyNumbers},
      {MIRROR_PAD, 2, MirrorPad, kAnyNumbers},
      {PACK, InputCount::Many(), Pack, kAnyNumbers},
      {PAD, {2, 3}, ConstantPad, kOutputScale},
      {PADV2, {2, 3}, ConstantPad, kOutputScale},
      {RANGE, 3, RangeOfNumbers},
      {RANK, 1, RankOfInput, kAnyNumbers},
      {RESHAPE, {1, 2}, ReshapeInput, kAnyNumbers},
      {SHAPE, 1, ShapeOfInput, kAnyNumbers},
      {SPLIT, 2, SplitEvenly, kAnyNumbers},
      {SPLIT_V, 3, SplitBySizes, kAnyNumbers},
      {SQUEEZE, 1, SqueezeInput, kAnyNumbers},
      {TILE, 2, WithList(op::kTile), kAnyNumbers},
      {TRANSPOSE, 2, TransposeInput, kAnyNumbers},
      {UNPACK, 1, Unpack, kAnyNumbers},
      {ZEROS_LIKE, 1, ZerosLike},
  };
}

}  // namespace strop::tflite
