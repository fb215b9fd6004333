
#include "schema/ops/movement/slicing.h"

#include <algorithm>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// Past the end of any axis, and small enough to compute with.
constexpr int64_t kPastAnyAxis = 2 * kMaxTensorBytes;

struct SliceRange {
  Dim first;
  Dim count;
};

// Counts a negative index from the end, and limits it to low..high, which are at the axis' ends.
Dim ClampSliceIndex(const Dim& index, const Dim& size, const Dim& low, const Dim& high) {
  if (index.is_constant() && index.value() >= kPastAnyAxis) return high;
  if (index.is_constant() && index.value() <= -kPastAnyAxis) return Smaller(low, high);
  if (index.IsNonNegative()) return Smaller(index, high);
  if ((Dim(-1) - index).IsNonNegative()) return Smaller(Larger(index + size, low), high);
  return Dim::Unknown();
}

SliceRange ResolveSlice(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  const bool forward = step > 0;
  const Dim high = forward ? size : size - 1;
  const Dim first = ClampSliceIndex(start, size, 0, high);
  const Dim last = ClampSliceIndex(end, size, forward ? 0 : -1, high);
  const Dim distance = Larger(forward ? last - first : first - last, 0);
  return {first, CeilDivide(distance, std::abs(std::clamp(step, -kPastAnyAxis, kPastAnyAxis)))};
}

// Exporters write "to the end" as 10^9 or 2^31 - 1. That is past the end of a dynamic axis too, if
// a longer one would make the tensor too large to exist.
bool IsPastDynamicAxis(const Dim& index, Shape shape, int64_t axis) {
  if (!index.is_constant() || shape[axis].is_constant()) return false;
  shape[axis] = 1;
  const Dim others = Product(shape);
  return others.is_constant() && others.value() > 0 &&
         index.value() >= kMaxTensorBytes / others.value();
}

absl::Status InferSlice(Inference& node) {
  for (const auto& [input, what] :
       {std::pair{1, "starts"}, {2, "ends"}, {3, "axes"}, {4, "steps"}}) {
    if (!node.has_input(input)) continue;
    STROP_RETURN_IF_ERROR(CheckList(node, input, what, node.rank()));
    STROP_RETURN_IF_ERROR(CheckShape({Product(node.shape(input))}, {Product(node.shape(1))}, what));
  }
  const SizeList starts = node.Ints(1);
  const SizeList ends = node.Ints(2);
  std::optional<Dims> axes;
  if (node.has_input(3)) {
    STROP_ASSIGN_OR_RETURN(axes, ReadAxes(node, 3, node.rank()));
  } else if (const Dim count = Product(node.shape(1)); count.is_constant()) {
    axes = AllAxes(count.value());
  }
  const std::optional<Dims> steps =
      node.has_input(4) ? node.ConstantInts(4) : Dims(axes ? axes->size() : 0, 1);
  if (steps && std::ranges::count(*steps, 0) > 0) return Invalid("a step is 0");

  Shape shape = axes ? node.shape() : UnknownShape(node.rank());
  for (size_t i = 0; axes && i < axes->size(); ++i) {
    Dim& size = shape[(*axes)[i]];
    if (!starts || !ends || !steps) {
      size = Dim::Unknown();
      continue;
    }
    const bool to_the_end = IsPastDynamicAxis((*ends)[i], node.shape(), (*axes)[i]);
    size =
        ResolveSlice(size, (*starts)[i], to_the_end ? kPastAnyAxis : (*ends)[i], (*steps)[i]).count;
  }
  node.SetShape(shape);
  if (node.is_binding()) return absl::OkStatus();

  const std::optional<Dims> from = ToDims(node.shape());
  const std::optional<Dims> to = ToDims(shape);
  if (from && to && axes && steps && starts && ends && ToDims(*starts) && ToDims(*ends)) {
    const StridedView view = SliceView(*from, *ToDims(*starts), *ToDims(*ends), *axes, *steps);
    TrackStrided(node, *to, view.offset, view.strides);
  }
  return absl::OkStatus();
}

void TrackConcat(Inference& node, const Shape& shape, int64_t axis) {
  if (node.is_binding()) return;
  const Dim count = Product(shape);
  if (!count.is_constant() || count == 0 || count.value() > kMostTrackedElements) return;
  const int64_t rows = Product(absl::MakeSpan(shape).first(axis)).value();
  Shape elements;
  for (int64_t row = 0; row < rows; ++row) {
    for (int i = 0; i < node.input_count(); ++i) {
      const Dim size = Product(node.shape(i));
      if (!size.is_constant()) return;
      // An untracked input adds unknown elements, so that the rest of a shape stays known.
      const Shape part = node.TrackedInts(i).value_or(UnknownShape(size.value()));
      const int64_t length = size.value() / rows;
      elements.insert(elements.end(), part.begin() + row * length,
                      part.begin() + (row + 1) * length);
    }
  }
  if (!std::ranges::all_of(elements, &Dim::is_unknown)) node.SetElements(std::move(elements));
}

absl::Status InferConcat(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<ConcatParams>().axis, node.rank()));
  Shape shape = node.shape();
  for (int i = 1; i < node.input_count(); ++i) {
    const Shape& part = node.shape(i);
    bool fits = part.size() == shape.size();
    for (int64_t a = 0; fits && a < node.rank(); ++a) {
      fits = a == axis || !Differ(shape[a], part[a]);
      // The later input's symbol wins: what is appended to a key-value cache shares its dimensions
      // with the rest of the graph, while the cache is an input with symbols of its own.
      shape[a] = a == axis ? shape[a] + part[a] : BetterKnown(part[a], shape[a]);
    }
    if (!fits) {
      return Invalid("the shapes ", ToString(node.shape()), " and ", ToString(part),
                     " cannot be joined along axis ", axis);
    }
  }
  STROP_RETURN_IF_ERROR(CheckType({node.type(), shape}));
  TrackConcat(node, shape, axis);
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<Shape> SplitSizes(Inference& node, const Dim& total) {
  const int parts = node.output_count();
  if (const auto declared = node.params<SplitParams>().num_outputs;
      declared && *declared != parts) {
    return Invalid("num_outputs is ", *declared, ", but it has ", parts, " outputs");
  }
  if (!node.has_input(1)) {
    Shape sizes(parts, CeilDivide(total, parts));
    sizes.back() = total - sizes.front() * (parts - 1);
    return sizes;
  }
  STROP_ASSIGN_OR_RETURN(const SizeList sizes, ReadSizes(node, 1, "split", parts));
  if (sizes && std::ssize(*sizes) != parts) {
    return Invalid("split has ", sizes->size(), " sizes for ", parts, " outputs");
  }
  return sizes.value_or(UnknownShape(parts));
}

absl::Status InferSplit(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<SplitParams>().axis, node.rank()));
  const Dim& total = node.shape()[axis];
  STROP_ASSIGN_OR_RETURN(const Shape sizes, SplitSizes(node, total));
  Dim sum = 0;
  bool negative = false;
  for (const Dim& size : sizes) {
    sum = sum + size;
    negative |= size.is_constant() && size.value() < 0;
  }
  if (negative || Differ(sum, total)) {
    return Invalid("a size of ", Printable(total.ToString()), " cannot be split into ",
                   ToString(sizes));
  }
  const std::optional<Dims> dims = ToDims(sizes) ? ToDims(node.shape()) : std::nullopt;
  int64_t start = 0;
  for (int i = 0; i < node.output_count(); ++i) {
    Shape shape = node.shape();
    shape[axis] = sizes[i];
    node.SetShape(shape, i);
    if (!dims) continue;
    const Dims strides = DenseStrides(*dims);
    TrackStrided(node, *ToDims(shape), start * strides[axis], strides, i);
    start += sizes[i].value();
  }
  return absl::OkStatus();
}

absl::Status CheckPadding(const Dim& size, const Dim& before, const Dim& after, bool copies) {
  if (!size.is_constant() || !before.is_constant() || !after.is_constant()) return absl::OkStatus();
  const int64_t padded = size.value() + before.value() + after.value();
  const int64_t kept = (size + Smaller(before, 0) + Smaller(after, 0)).value();
  if (padded >= 0 && (!copies || kept > 0 || padded == 0)) return absl::OkStatus();
  return Invalid("pads of ", before.value(), " and ", after.value(), " on a size of ", size.value(),
                 padded < 0 ? " remove more than there is" : " leave no element to repeat");
}

absl::Status InferPad(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckSingle(node, 2, "constant_value"));
  STROP_ASSIGN_OR_RETURN(const SizeList pads, ReadSizes(node, 1, "pads", 2 * node.rank()));
  std::optional<Dims> axes = AllAxes(node.rank());
  if (node.has_input(3)) {
    STROP_ASSIGN_OR_RETURN(axes, ReadAxes(node, 3, node.rank()));
  }
  node.SetShape(UnknownShape(node.rank()));
  if (!pads || !axes) return absl::OkStatus();
  if (pads->size() != 2 * axes->size()) {
    return Invalid("pads has ", pads->size(), " numbers for ", axes->size(), " axes");
  }
  const bool copies = node.params<PadParams>().mode != PadParams::Mode::kConstant;
  Shape shape = node.shape();
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[(*axes)[i]];
    const Dim& before = (*pads)[i];
    const Dim& after = (*pads)[axes->size() + i];
    STROP_RETURN_IF_ERROR(CheckPadding(size, before, after, copies));
    size = size + before + after;
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

}  // namespace

StridedView SliceView(DimSpan dims, DimSpan starts, DimSpan ends, DimSpan axes, DimSpan steps) {
  StridedView view{.strides = DenseStrides(dims)};
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = axes.empty() ? i : WrapAxis(axes[i], std::ssize(dims));
    const int64_t step = steps.empty() ? 1 : steps[i];
    const SliceRange range = ResolveSlice(dims[axis], starts[i], ends[i], step);
    view.offset += range.first.value() * view.strides[axis];
    // With at most one element the step is unused, and may be large enough to overflow the stride.
    if (range.count.value() > 1) view.strides[axis] *= step;
  }
  return view;
}

void DefineSlicingOps(OpList& ops) {
  ops.push_back({.id = op::kSlice,
                 .signature = "T I I I? I? -> T",
                 .infer = InferSlice,
                 .infallible = true,
                 .picks_elements = true,
                 .axes = {.input = 3, .count_input = 1},
                 .shaping_inputs = 0b11110});
  ops.push_back({.id = op::kConcat,
                 .signature = "T* -> T",
                 .infer = InferConcat,
                 .infallible = true,
                 .picks_elements = true,
                 .data_inputs = kEveryInput,
                 .axes = AxisParam<ConcatParams>()});
  ops.push_back({.id = op::kSplit,
                 .signature = "T I? -> T*",
                 .infer = InferSplit,
                 .infallible = true,
                 .picks_elements = true,
                 .axes = AxisParam<SplitParams>(),
                 .shaping_inputs = 0b10});
  ops.push_back({.id = op::kPad,
                 .signature = "T I T? I? -> T",
                 .infer = InferPad,
                 .infallible = true,
                 .axes = {.input = 3},
                 .shaping_inputs = 0b1010});
}

}  // namespace strop
