// Operators that cut out, replace or reverse a box of a tensor.
#include "schema/ops/movement/slicing.h"

#include <bit>
#include <limits>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/index_entries.h"
#include "schema/formats/tflite/ops/tensor_lists.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/shape_rules.h"

namespace strop::tflite {
namespace {

// Slice clamps these to the two ends of an axis.
constexpr int64_t kPastTheEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kBeforeTheStart = std::numeric_limits<int64_t>::min();

Value* Reversed(Operator& op, Value* x, Value* axes, int64_t count) {
  if (count == 0) return x;
  Value* backwards = op.Ints(Dims(count, -1));
  return op.Add(op::kSlice, {x, backwards, op.Ints(Dims(count, kBeforeTheStart)), axes, backwards});
}

Converted ReverseAxes(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t count, op.ElementCountOf(1, "the list of axes"));
  return Reversed(op, op.input(), op.AsList(op.input(1)), count);
}

// ReverseSequence works only on the first two axes.
Converted ReverseSequences(Operator& op) {
  const auto& options = op.Options<wire::ReverseSequenceOptions>();
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(Dims order,
                         CheckAxes({options.batch_axis(), options.sequence_axis()}, rank));
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  Value* reversed =
      op.Add(op::kReverseSequence, {op.Transpose(op.input(), order), op.AsList(op.input(1))},
             {.batch_axis = 0, .time_axis = 1});
  return op.Transpose(reversed, Inverse(order));
}

// A Slice that fails if the box is out of bounds, where Slice alone would clamp it. The graph has
// no assert, so a Gather then indexes out of range, and its node name gives the cause. The Slice
// reads the Gather's result, or the optimizer would drop it.
Value* CheckedSlice(Operator& op, Value* x, Value* begins, Value* ends) {
  Value* zero = op.Ints({0});
  Value* misfits =
      op.Add(op::kOr, {op.Add(op::kLess, {begins, zero}), op.Add(op::kLess, {ends, begins})});
  misfits = op.Add(op::kOr, {misfits, op.Add(op::kLess, {op.Sizes(x), ends})});
  Value* places = op.Cast(misfits, DataType::kI64);
  op.SetOrigin(absl::StrCat(op.name(), ": SLICE must fit in its input"), {op.name()});
  Value* zeros = op.Add(op::kGather, {zero, places});
  op.SetOrigin(op.name());
  Value* box = op.Add(op::kSlice, {x, op.Add(op::kAdd, {begins, zeros}), ends});
  // Tells shape inference the sizes, which the check hides.
  return op.Reshape(box, op.Calculate(op::kSub, {ends, begins}));
}

// Inputs: x, begins, sizes. A size of -1 reaches the end of its axis.
absl::StatusOr<Value*> BoxOfSizes(Operator& op) {
  Value* x = op.input();
  Value* begins = op.AsList(op.input(1));
  Value* sizes = op.AsList(op.input(2));
  std::optional<Dims> first = FixedContents(*begins);
  const std::optional<Dims> count = FixedContents(*sizes);
  if (!first || !count || first->size() != count->size()) {
    Value* is_open = op.Add(op::kEqual, {sizes, op.Ints({-1})});
    Value* ends = op.Add(op::kWhere, {is_open, op.Sizes(x), op.Add(op::kAdd, {begins, sizes})});
    return CheckedSlice(op, x, begins, ends);
  }
  Dims ends;
  bool surely_fits = true;
  for (int64_t axis = 0; axis < std::ssize(*first); ++axis) {
    const int64_t begin = (*first)[axis];
    const int64_t size = (*count)[axis];
    const int64_t room = FixedSize(*x, axis).value_or(kPastTheEnd);
    if (begin < 0 || begin > room || size < -1 || size > room - begin) {
      return Invalid("a slice of ", size, " from ", begin, " does not fit axis ", axis, " of ",
                     ToString(x->type));
    }
    ends.push_back(size == -1 ? kPastTheEnd : begin + size);
    surely_fits &= (begin == 0 && size <= 0) || FixedSize(*x, axis).has_value();
  }
  if (surely_fits) return op.Add(op::kSlice, {x, begins, op.Ints(ends)});
  // Axes that the lists leave out stay whole.
  while (std::ssize(ends) < x->rank()) {
    first->push_back(0);
    ends.push_back(kPastTheEnd);
  }
  std::vector<Value*> exact_ends;
  for (int64_t axis = 0; axis < std::ssize(ends); ++axis) {
    exact_ends.push_back(ends[axis] == kPastTheEnd ? op.Size(x, axis) : op.Ints({ends[axis]}));
  }
  return CheckedSlice(op, x, op.Ints(*first), op.Join(std::move(exact_ends)));
}

Converted SliceBySizes(Operator& op) {
  Value* box = ReadListRow(op);
  if (box == nullptr) {
    STROP_ASSIGN_OR_RETURN(box, BoxOfSizes(op));
  }
  op.scope().NoteSlice(box, {op.input(0), op.input(1), op.input(2)});
  return box;
}

// STRIDED_SLICE is Python's subscript. Entry i of its three lists and bit i of its masks make up
// one item of x[..., 2, newaxis, 1:5:2].
class Subscript {
 public:
  explicit Subscript(Operator& op)
      : op_(op),
        options_(op.Options<wire::StridedSliceOptions>()),
        all_begins_(op.AsList(op.input(1))),
        all_ends_(op.AsList(op.input(2))) {}

  absl::Status Parse() {
    STROP_ASSIGN_OR_RETURN(const int64_t rank, op_.Rank());
    STROP_ASSIGN_OR_RETURN(const Dims strides, op_.FixedInts(3, "the list of strides"));
    const int count = static_cast<int>(strides.size());
    const uint32_t items = (1U << count) - 1;
    const uint32_t ellipses = options_.ellipsis_mask() & items;
    const int named_axes = std::popcount(items & ~(ellipses | options_.new_axis_mask()));
    if (std::popcount(ellipses) > 1) return Invalid("it has more than one ellipsis");
    if (named_axes > rank) return Invalid("it slices ", named_axes, " axes of ", rank);

    int64_t axis = 0;
    int64_t output_axis = 0;
    for (int item = 0; item < count; ++item) {
      if (Has(options_.ellipsis_mask(), item)) {
        axis += rank - named_axes;
        output_axis += rank - named_axes;
      } else if (Has(options_.new_axis_mask(), item)) {
        new_axes_.push_back(output_axis++);
      } else if (strides[item] == 0 || strides[item] == kBeforeTheStart) {
        return Invalid("it has a stride of ", strides[item]);
      } else if (Has(options_.shrink_mask(), item)) {
        AddIndex(item, axis++, strides[item]);
      } else {
        AddRange(item, axis++, strides[item]);
        ++output_axis;
      }
    }
    return absl::OkStatus();
  }

  Value* Apply() {
    Value* x = Reversed(op_, op_.input(), op_.Ints(reversed_axes_), std::ssize(reversed_axes_));
    if (!range_axes_.empty()) {
      x = op_.Add(op::kSlice,
                  {x, op_.Join(begins_), op_.Join(ends_), op_.Ints(range_axes_), op_.Ints(steps_)});
    }
    // The last first, so that the other axes keep their numbers.
    for (auto index = indices_.rbegin(); index != indices_.rend(); ++index) {
      x = op_.Add(op::kGather, {x, op_.AsScalar(index->place)}, {.axis = index->axis});
    }
    return op_.Unsqueeze(x, new_axes_);
  }

 private:
  struct Index {
    int64_t axis;
    Value* place;
  };

  static bool Has(int32_t mask, int item) { return ((mask >> item) & 1) != 0; }

  void AddIndex(int item, int64_t axis, int64_t stride) {
    const bool open = Has(options_.begin_mask(), item);
    indices_.push_back(
        {axis, open ? op_.Ints({stride > 0 ? 0 : -1}) : op_.Pick(all_begins_, {item})});
  }

  // Slice clamps a backward range differently from Python, so that becomes a forward range over the
  // reversed axis, where index i is index -1 - i.
  void AddRange(int item, int64_t axis, int64_t stride) {
    const bool backwards = stride < 0;
    if (backwards) reversed_axes_.push_back(axis);
    const bool open_begin = Has(options_.begin_mask(), item);
    const bool open_end = Has(options_.end_mask(), item);
    if (open_begin && open_end && std::abs(stride) == 1) return;

    const auto forward = [&](Value* list, int64_t mirror) {
      Value* entry = op_.Pick(list, {item});
      return backwards ? op_.Calculate(op::kSub, {op_.Ints({mirror}), entry}) : entry;
    };
    Value* begin = open_begin ? op_.Ints({0}) : forward(all_begins_, -1);
    Value* end = op_.Ints({kPastTheEnd});
    if (!open_end && options_.ends_are_offsets()) {
      Value* wrap = op_.Add(op::kWhere, {op_.Add(op::kLess, {begin, op_.Ints({0})}),
                                         op_.Size(op_.input(), axis), op_.Ints({0})});
      end = op_.Add(op::kAdd, {op_.Add(op::kAdd, {begin, wrap}), forward(all_ends_, 0)});
    } else if (!open_end) {
      end = forward(all_ends_, -1);
    }
    range_axes_.push_back(axis);
    begins_.push_back(begin);
    ends_.push_back(end);
    steps_.push_back(std::abs(stride));
  }

  Operator& op_;
  const wire::StridedSliceOptions& options_;
  Value* all_begins_;
  Value* all_ends_;

  Dims reversed_axes_;
  Dims range_axes_;
  std::vector<Value*> begins_;
  std::vector<Value*> ends_;
  Dims steps_;
  std::vector<Index> indices_;
  Dims new_axes_;
};

Converted StridedSlice(Operator& op) {
  Subscript subscript(op);
  STROP_RETURN_IF_ERROR(subscript.Parse());
  return subscript.Apply();
}

// The coordinates of each place in the box's first `axes` axes, along one more axis. Null if there
// is only one place.
Value* OffsetsInBox(Operator& op, Value* box, int64_t axes) {
  Value* offsets = nullptr;
  for (int64_t axis = 0; axis < axes; ++axis) {
    if (FixedSize(*box, axis) == 1) continue;
    Dims unit(axes, 0);
    unit[axis] = 1;
    Value* steps = op.Unsqueeze(op.Iota(op.Size(box, axis)), Steps(1, axes + 1 - axis));
    Value* along = op.Add(op::kMul, {steps, op.Ints(unit)});
    offsets = offsets != nullptr ? op.Add(op::kAdd, {offsets, along}) : along;
  }
  return offsets;
}

// Inputs: x, update, and a corner, which is moved until the update fits. As a ScatterND it has no
// shape that depends on the corner, and touches only the part of x that changes.
Converted DynamicUpdateSlice(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(const int64_t update_rank, op.Rank(1));
  Value* x = op.input();
  Value* update = op.input(1);
  bool fits = update_rank == rank;
  for (int64_t axis = 0; fits && axis < rank; ++axis) {
    fits = FixedSize(*update, axis).value_or(0) <= FixedSize(*x, axis).value_or(kPastTheEnd);
    if (FixedSize(*update, axis) == 0) return x;
  }
  if (!fits) return Invalid(ToString(update->type), " does not fit in ", ToString(x->type));

  // The axes after these are overwritten whole.
  int64_t indexed = rank;
  const auto is_whole = [&](int64_t axis) {
    return x->rank() == rank && update->rank() == rank &&
           (*x->type.shape)[axis] == (*update->type.shape)[axis];
  };
  while (indexed > 0 && is_whole(indexed - 1)) --indexed;
  if (indexed == 0) return update;

  Value* corner = indexed == 1 && HoldsIndices(*op.input(2), rank)
                      ? op.Cast(EntryValue(op, op.input(2), 0), DataType::kI64)
                      : op.Pick(op.AsList(op.input(2)), Steps(0, indexed));
  Value* room = op.Calculate(op::kSub, {op.Sizes(x, 0, indexed), op.Sizes(update, 0, indexed)});
  corner = op.Add(op::kMax, {op.Add(op::kMin, {corner, room}), op.Ints({0})});
  Value* places = op.Reshape(corner, op.Ints(Chain({Dims(indexed, 1), {indexed}})));
  if (Value* offsets = OffsetsInBox(op, update, indexed)) {
    places = op.Add(op::kAdd, {places, offsets});
  }
  return op.Add(op::kScatterND, {x, places, update});
}

}  // namespace

Converters SlicingConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {DYNAMIC_UPDATE_SLICE, 3, DynamicUpdateSlice, kAnyNumbers},
      {REVERSE_SEQUENCE, 2, ReverseSequences, kAnyNumbers},
      {REVERSE_V2, 2, ReverseAxes, kAnyNumbers},
      {SLICE, 3, SliceBySizes, kAnyNumbers},
      {STRIDED_SLICE, 4, StridedSlice, kAnyNumbers},
  };
}

}  // namespace strop::tflite
