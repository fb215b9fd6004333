#include "schema/formats/tflite/ops/tensor_lists.h"

#include "schema/formats/tflite/ops/index_entries.h"
#include "schema/ops/movement/indexing.h"

namespace strop::tflite {
namespace {

// The one axis that a slice may cut, if it provably leaves all others whole. For a slice that cuts
// none, that is axis 0.
std::optional<int64_t> OnlyCutAxis(const SliceOperands& slice) {
  const int64_t rank = slice.whole->rank();
  if (!HoldsIndices(*slice.begins, rank) || !HoldsIndices(*slice.sizes, rank)) return std::nullopt;
  std::optional<int64_t> cut;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim size = EntryFormula(slice.sizes, axis);
    const bool to_the_end = size == -1 || size == (*slice.whole->type.shape)[axis];
    if (to_the_end && EntryFormula(slice.begins, axis) == 0) continue;
    if (cut) return std::nullopt;
    cut = axis;
  }
  return cut.value_or(0);
}

// The i of list[:i] and list[i + 1:], if that is what the slices are.
std::optional<Dim> RowBetween(const SliceOperands& head, const SliceOperands& tail) {
  if (head.whole != tail.whole || OnlyCutAxis(head) != 0 || OnlyCutAxis(tail) != 0) {
    return std::nullopt;
  }
  const Dim index = EntryFormula(head.sizes, 0);
  const Dim rest = EntryFormula(tail.sizes, 0);
  const Dim& length = head.whole->type.shape->front();
  const bool adjoin =
      EntryFormula(head.begins, 0) == 0 && EntryFormula(tail.begins, 0) == index + 1;
  return adjoin && (rest == -1 || rest == length - index - 1) ? std::optional(index) : std::nullopt;
}

// Whether a CONCATENATION copies the stored numbers of this part as they are.
bool KeepsStoredNumbers(const Operator& op, size_t part) {
  const std::optional<Scaling> from = op.scaling(part);
  const std::optional<Scaling> to = op.output_scaling();
  if (op.type(part) != op.output_type()) return false;
  if (!from || !to) return !from && !to;
  if (!from->dims.empty() || !to->dims.empty()) return false;
  return op.type(part) == DataType::kI16 ||
         (from->scales == to->scales && from->zero_points == to->zero_points);
}

}  // namespace

Value* ReadListRow(Operator& op) {
  const SliceOperands slice = {op.input(0), op.input(1), op.input(2)};
  const std::optional<int64_t> axis = OnlyCutAxis(slice);
  if (!axis || EntryFormula(slice.sizes, *axis) != 1) return nullptr;
  if (EntryFormula(slice.begins, *axis).is_constant()) return nullptr;
  Value* index = op.AsVector(ForwardIndex(op, slice.begins, *axis));
  op.SetOrigin(absl::StrCat(op.name(), ": SLICE must fit in its input"), {op.name()});
  Value* row = op.Add(op::kGather, {slice.whole, index}, {.axis = *axis});
  op.SetOrigin(op.name());
  return row;
}

Value* WriteListRow(Operator& op) {
  const auto& options = op.Options<wire::ConcatOptions>();
  if (op.inputs().size() != 3 || options.activation() != wire::Activation::None) return nullptr;
  const SliceOperands* head = op.scope().FindSlice(op.input(0));
  const SliceOperands* tail = op.scope().FindSlice(op.input(2));
  const std::optional<Dim> index = head && tail ? RowBetween(*head, *tail) : std::nullopt;
  if (!index || !KeepsStoredNumbers(op, 0) || !KeepsStoredNumbers(op, 2)) return nullptr;
  Value* list = head->whole;
  Value* row = op.input(1);
  if (options.axis() != 0 && options.axis() != -list->rank()) return nullptr;
  if (row->rank() != list->rank() || FixedSize(*row, 0) != 1) return nullptr;
  // Shapes are edited in this way too, and shape inference follows them only through a Concat.
  const bool may_be_shape = list->rank() == 1 && IsInteger(list->type.element);
  if (index->is_constant() && (index->value() < 0 || may_be_shape)) return nullptr;

  if (!KeepsStoredNumbers(op, 1)) {
    const std::optional<Scaling> to = op.output_scaling();
    if (!to || !op.scaling(1) || op.type(1) != op.output_type()) return nullptr;
    row = to->Quantize(op, op.RealInput(1), op.output_type());
  }
  // Without return_sequences, Keras's list has only the latest row.
  if (*index == 0 && *row->type.shape == *list->type.shape) return row;
  Value* place = ForwardIndex(op, head->sizes, 0);
  op.SetOrigin(absl::StrCat(op.name(), ": the row must be in the list"), {op.name()});
  // A ScatterND into an empty list does not run, so a Gather must check the index for it.
  if (FixedSize(*list, 0).value_or(0) == 0) {
    place = op.Add(op::kGather, {op.Iota(op.Size(list, 0)), place});
  }
  Value* written = op.Add(op::kScatterND, {list, op.Reshape(place, op.Ints({1, 1})), row});
  op.SetOrigin(op.name());
  return written;
}

}  // namespace strop::tflite
