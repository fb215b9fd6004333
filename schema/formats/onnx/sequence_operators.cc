// The operators that make and read sequences. SequenceMap is a loop, and is in loops.cc.
#include <algorithm>

#include "schema/formats/onnx/adapters.h"
#include "schema/graph/inference.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// Of the node's inputs, only the first may be a sequence, and must be.
absl::StatusOr<Sequence> SequenceOperand(const NodeImport& node) {
  if (!node.sequences.contains(0)) return Invalid("input 0 is not a sequence");
  if (node.sequences.size() > 1) return Invalid("only input 0 may be a sequence");
  return node.sequences.at(0);
}

absl::Status CheckIntegers(const Value* value, absl::string_view what) {
  const DataType type = value->type.element;
  if (type == DataType::kI32 || type == DataType::kI64) return absl::OkStatus();
  return Invalid(what, " is ", NameOf(type), ", and must be int32 or int64");
}

absl::StatusOr<Value*> PositionOperand(NodeImport& node, int input) {
  STROP_RETURN_IF_ERROR(CheckIntegers(node.input(input), "the position"));
  return node.builder.Reshape(node.builder.Cast(node.input(input), DataType::kI64), {1});
}

absl::Status CheckElement(const Sequence& sequence, const Value* tensor) {
  if (tensor->type.element == sequence.element()) return absl::OkStatus();
  return Invalid("a sequence of ", NameOf(sequence.element()), " cannot hold ",
                 NameOf(tensor->type.element));
}

// PyTorch splits an axis of any length into rows by a vector of as many ones.
bool IsAllOnes(const Value* sizes) {
  const Node* producer = sizes->producer;
  if (const auto* fill = producer != nullptr ? producer->As(op::kConstantOfShape) : nullptr) {
    return fill->value.ToInts().front() == 1;
  }
  return sizes->constant && std::ranges::all_of(sizes->constant.Load().ToInts(),
                                                [](int64_t size) { return size == 1; });
}

// Pieces of one size, but for the last.
Pieces SplitEvenly(Decomposer& builder, Pieces pieces, Value* size) {
  Value* length = builder.SizeOfAxis(pieces.whole, pieces.axis);
  // Range refuses a step of 0, but would take a negative one.
  Value* step = builder.Add(op::kMax, {size, builder.Like(size, 0)});
  pieces.starts = builder.Add(op::kRange, {builder.Like(size, 0), builder.AsScalar(length), step});
  pieces.sizes = builder.Add(op::kMin, {size, builder.Add(op::kSub, {length, pieces.starts})});
  return pieces;
}

Pieces SplitBySizes(Decomposer& builder, Pieces pieces, Value* sizes) {
  // A negative size stands in for the length, to be refused.
  Value* least = builder.Add(op::kReduceMin, {sizes});
  Value* length = builder.Add(op::kWhere, {builder.Add(op::kLess, {least, builder.Ints({0})}),
                                           least, builder.Add(op::kReduceSum, {sizes})});
  pieces.whole = WithLength(builder, pieces.whole, pieces.axis, length);
  pieces.starts = builder.Add(op::kCumSum, {sizes, builder.Like(sizes, 0)}, {.exclusive = true});
  pieces.sizes = sizes;
  return pieces;
}

// The sizes of the pieces as a vector, if they are few and their number is known. Otherwise null.
Value* FewSizes(Decomposer& builder, const Pieces& pieces, Value* split) {
  if (split->rank() == 1) {
    const std::optional<Dims> count = split->dims();
    return count && count->front() > 0 && count->front() <= kMostTrackedElements ? split : nullptr;
  }
  const std::optional<Shape> size = KnownElements(*split);
  if (!size || !size->front().is_constant() || pieces.whole->rank() < 0) return nullptr;
  const int64_t each = size->front().value();
  const Dim& length = (*pieces.whole->type.shape)[pieces.axis];
  if (each < 1 || !length.is_constant() || length.value() == 0 ||
      length.value() / each >= kMostTrackedElements) {
    return nullptr;
  }
  Dims sizes(length.value() / each, each);
  if (length.value() % each > 0) sizes.push_back(length.value() % each);
  return builder.Ints(sizes);
}

}  // namespace

absl::Status ImportIdentity(NodeImport& node) {
  return node.sequences.empty() ? node.Emit() : node.Yield(node.sequences.at(0));
}

absl::Status ImportSequenceEmpty(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const DataType element, node.TakeType("dtype", DataType::kF32));
  return node.Yield(Sequence(element));
}

absl::Status ImportSequenceConstruct(NodeImport& node) {
  Sequence sequence(node.input(0)->type.element);
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    STROP_RETURN_IF_ERROR(node.Require({i}));
    STROP_RETURN_IF_ERROR(CheckElement(sequence, node.input(i)));
    sequence = sequence.Plus(node.builder, Sequence::Of(node.input(i)));
  }
  return node.Yield(sequence);
}

absl::Status ImportSplitToSequence(NodeImport& node) {
  Decomposer& builder = node.builder;
  Pieces pieces{node.input(0)};
  STROP_ASSIGN_OR_RETURN(pieces.axis, node.TakeOr<int64_t>("axis", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t keeps_axis, node.TakeOr<int64_t>("keepdims", 1));
  const int64_t rank = pieces.whole->rank();
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(pieces.axis, rank < 0 ? kMaxRank : rank));
  if (rank >= 0) pieces.axis = axis;

  Value* split = node.input(1);
  if (split != nullptr) {
    STROP_RETURN_IF_ERROR(CheckIntegers(split, "split"));
    STROP_RETURN_IF_ERROR(CheckRank(split, "split", 0, 1));
  }
  if (split == nullptr || IsAllOnes(split)) {
    // The specification ignores `keepdims` beside any `split`. ONNX Runtime heeds it beside a
    // scalar, and exports of `unbind` count on that.
    const bool is_list = split != nullptr && split->rank() == 1;
    pieces.keeps_axis = is_list || keeps_axis != 0;
    if (is_list)
      pieces.whole = WithLength(builder, pieces.whole, pieces.axis, builder.SizeOfAxis(split, 0));
    return node.Yield(Sequence::Of(pieces));
  }
  split = builder.Cast(split, DataType::kI64);
  if (Value* sizes = FewSizes(builder, pieces, split)) {
    Sequence sequence(pieces.whole->type.element);
    const int count = static_cast<int>(sizes->dims()->front());
    for (Value* piece :
         builder.AddWithOutputs(count, op::kSplit, {pieces.whole, sizes}, {.axis = pieces.axis})) {
      sequence = sequence.Plus(builder, Sequence::Of(piece));
    }
    return node.Yield(sequence);
  }
  return node.Yield(Sequence::Of(split->rank() == 0 ? SplitEvenly(builder, pieces, split)
                                                    : SplitBySizes(builder, pieces, split)));
}

absl::Status ImportSequenceLength(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Sequence sequence, SequenceOperand(node));
  return node.Yield(node.builder.AsScalar(sequence.Length(node.builder)));
}

absl::Status ImportSequenceAt(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Sequence sequence, SequenceOperand(node));
  STROP_ASSIGN_OR_RETURN(Value * position, PositionOperand(node, 1));
  return node.Yield(sequence.At(node.builder, position));
}

absl::Status ImportSequenceInsert(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Sequence sequence, SequenceOperand(node));
  Value* tensor = node.input(1);
  STROP_RETURN_IF_ERROR(CheckElement(sequence, tensor));
  if (node.input(2) == nullptr)
    return node.Yield(sequence.Plus(node.builder, Sequence::Of(tensor)));
  STROP_ASSIGN_OR_RETURN(Value * position, PositionOperand(node, 2));
  return node.Yield(sequence.Insert(node.builder, position, tensor));
}

absl::Status ImportSequenceErase(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Sequence sequence, SequenceOperand(node));
  if (node.input(1) == nullptr) node.SetInput(1, node.builder.Ints({-1}));
  STROP_ASSIGN_OR_RETURN(Value * position, PositionOperand(node, 1));
  return node.Yield(sequence.Erase(node.builder, position));
}

absl::Status ImportConcatFromSequence(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Sequence sequence, SequenceOperand(node));
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> axis, node.Take<int64_t>("axis"));
  STROP_ASSIGN_OR_RETURN(const int64_t new_axis, node.TakeOr<int64_t>("new_axis", 0));
  if (!axis) return Invalid("the attribute 'axis' is missing");
  STROP_ASSIGN_OR_RETURN(Value * joined, sequence.Concat(node.builder, *axis, new_axis != 0));
  return node.Yield(joined);
}

}  // namespace strop::onnx
