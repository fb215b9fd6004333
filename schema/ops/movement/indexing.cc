#include "schema/ops/movement/indexing.h"

#include <algorithm>
#include <utility>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

void TrackGather(Inference& node, const Shape& shape, int64_t axis) {
  const Dim count = Product(shape);
  if (!count.is_constant() || count.value() > kMostTrackedElements) return;
  const SizeList source = node.TrackedInts(0);
  const SizeList indices = source ? node.TrackedInts(1) : std::nullopt;
  if (!indices || !ToDims(*indices) || !ToDims(node.shape())) return;
  const Dims dims = *ToDims(node.shape());
  const int64_t size = dims[axis];
  const int64_t inner = DenseStrides(dims)[axis];
  Shape elements(count.value());
  for (int64_t i = 0; i < count.value(); ++i) {
    const int64_t row = i / inner;
    const int64_t index = WrapAxis((*indices)[row % std::ssize(*indices)].value(), size);
    if (index < 0 || index >= size) return;
    elements[i] = (*source)[(row / std::ssize(*indices) * size + index) * inner + i % inner];
  }
  node.SetElements(std::move(elements));
}

absl::Status InferGather(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<GatherParams>().axis, node.rank()));
  Shape shape = node.shape();
  shape.insert(shape.erase(shape.begin() + axis), node.shape(1).begin(), node.shape(1).end());
  TrackGather(node, shape, axis);
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

// On every axis but `axis`, an index's own position selects the data's, so the indices must not be
// longer than the data there.
absl::Status CheckElementIndices(const Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<GatherParams>().axis, node.rank()));
  bool fits = node.rank(1) == node.rank();
  for (int64_t a = 0; fits && a < node.rank(); ++a) {
    fits = a == axis || !(node.shape(1)[a] - node.shape()[a] - 1).IsNonNegative();
  }
  if (fits) return absl::OkStatus();
  return Invalid("indices of shape ", ToString(node.shape(1)), " reach outside data of shape ",
                 ToString(node.shape()));
}

absl::Status InferGatherElements(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckElementIndices(node));
  node.SetShape(node.shape(1));
  return absl::OkStatus();
}

// The shape of the slices that the tuples along the last axis of input 1 select, if it is known.
absl::StatusOr<std::optional<Shape>> SelectedSlices(const Inference& node, int64_t batch_rank) {
  const Shape& data = node.shape();
  const Shape& indices = node.shape(1);
  if (node.rank(1) == 0) return Invalid("indices must have at least one axis");
  if (batch_rank < 0 || batch_rank >= node.rank(1) || batch_rank > node.rank()) {
    return Invalid("batch_dims is ", batch_rank, ", which does not suit the shapes ",
                   ToString(data), " and ", ToString(indices));
  }
  STROP_RETURN_IF_ERROR(CheckShape({indices.begin(), indices.begin() + batch_rank},
                                   {data.begin(), data.begin() + batch_rank},
                                   "the batch of indices"));
  if (!indices.back().is_constant()) return std::nullopt;
  const int64_t indexed = batch_rank + indices.back().value();
  if (indexed > node.rank()) {
    return Invalid("the indices address ", indexed, " axes of the shape ", ToString(data));
  }
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + indexed, data.end());
  return shape;
}

absl::Status InferGatherND(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<Shape> shape,
                         SelectedSlices(node, node.params<GatherNdParams>().batch_dims));
  if (shape) node.SetShape(*shape);
  return absl::OkStatus();
}

absl::Status InferScatterElements(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckElementIndices(node));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), node.shape(1), "updates"));
  return InferSameShape(node);
}

absl::Status InferScatterND(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<Shape> slices, SelectedSlices(node, 0));
  if (slices) STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), *slices, "updates"));
  return InferSameShape(node);
}

absl::Status InferTensorScatter(Inference& node) {
  const auto& params = node.params<TensorScatterParams>();
  STROP_ASSIGN_OR_RETURN(const Dims axes, CheckAxes({params.axis, params.batch_axis}, node.rank()));
  const int64_t axis = axes[0];
  Shape shape = node.shape();
  if (node.rank(1) == node.rank()) shape[axis] = node.shape(1)[axis];
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), shape, "the update"));
  // As in Concat, the update's symbols win: the cache is an input with symbols of its own.
  for (int64_t a = 0; a < node.rank(); ++a) shape[a] = BetterKnown(node.shape(1)[a], shape[a]);
  const Dim rows = std::exchange(shape[axis], node.shape()[axis]);
  if (node.has_input(kTensorScatterStartsInput)) {
    const Dim starts = Product(node.shape(kTensorScatterStartsInput));
    if (Differ(starts, 1) && Differ(starts, shape[axes[1]])) {
      return Invalid("the start positions have the shape ",
                     ToString(node.shape(kTensorScatterStartsInput)), ", and the cache ",
                     ToString(shape));
    }
  }
  if (node.has_input(kTensorScatterLengthInput)) {
    STROP_RETURN_IF_ERROR(CheckSingle(node, kTensorScatterLengthInput, "the length"));
    STROP_ASSIGN_OR_RETURN(const SizeList length,
                           ReadSizes(node, kTensorScatterLengthInput, "the length", 1));
    shape[axis] = length ? Larger(shape[axis], length->front()) : Dim::Unknown();
  }
  if ((rows - shape[axis] - 1).IsNonNegative()) {
    return Invalid("an update of shape ", ToString(node.shape(1)),
                   " does not fit in a cache of shape ", ToString(shape));
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferReverseSequence(Inference& node) {
  const auto& params = node.params<ReverseSequenceParams>();
  STROP_ASSIGN_OR_RETURN(const Dims axes,
                         CheckAxes({params.batch_axis, params.time_axis}, node.rank()));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), {node.shape()[axes[0]]}, "sequence_lens"));
  return InferSameShape(node);
}

absl::Status InferTopK(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<TopKParams>().axis, node.rank()));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 1, "K"));
  STROP_ASSIGN_OR_RETURN(const SizeList given, ReadSizes(node, 1, "K", 1));
  const Dim k = given ? given->front() : Dim::Unknown();
  Shape shape = node.shape();
  if ((k - shape[axis] - 1).IsNonNegative() || (Dim(-1) - k).IsNonNegative()) {
    return Invalid("K is ", Printable(k.ToString()), ", and the axis has ",
                   Printable(shape[axis].ToString()), " elements");
  }
  shape[axis] = k;
  for (int i = 0; i < node.output_count(); ++i) node.SetShape(shape, i);
  return absl::OkStatus();
}

}  // namespace

void DefineIndexingOps(OpList& ops) {
  const auto add_gather = [&](const OpDef& op) { ops.emplace_back(op).picks_elements = true; };
  add_gather({op::kGather, "T I -> T", InferGather});
  add_gather({op::kGatherElements, "T I -> T", InferGatherElements});
  add_gather({op::kGatherND, "T I -> T", InferGatherND});

  const auto add_scatter = [&](const OpDef& op) { ops.emplace_back(op).updates_input = true; };
  add_scatter({op::kScatterElements, "T I T -> T", InferScatterElements});
  add_scatter({op::kScatterND, "T I T -> T", InferScatterND});
  add_scatter({.id = op::kTensorScatter,
               .signature = "T T I? I? -> T",
               .infer = InferTensorScatter,
               .shaping_inputs = 1U << kTensorScatterLengthInput});

  ops.push_back(
      {.id = op::kReverseSequence, .signature = "T I -> T", .infer = InferReverseSequence});
  ops.push_back({.id = op::kTopK,
                 .signature = "N I -> N l?",
                 .infer = InferTopK,
                 .infallible = true,
                 .axes = AxisParam<TopKParams>(),
                 .shaping_inputs = 0b10,
                 .amplified_inputs = TheseInputs<1>});
}

}  // namespace strop
