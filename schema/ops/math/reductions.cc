// Operators that gather the elements along some axes into one, or into running sums.
#include "schema/ops/math/reductions.h"

#include <algorithm>

#include "schema/ops/math/groups.h"
#include "schema/ops/problem.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

Shape ReducedShape(const Inference& node, DimSpan axes) {
  Shape shape;
  for (int64_t axis = 0; axis < node.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(node.shape()[axis]);
    } else if (node.attrs().Flag("keepdims")) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

// The axes come at run time, so at most the rank can be told.
absl::Status InferReducedRank(Inference& node) {
  const Dim count = Product(node.shape(1));
  if (count.is_constant() && count.value() > node.rank()) {
    return Invalid("it names ", count.value(), " axes of a tensor of rank ", node.rank());
  }
  if (node.attrs().Flag("keepdims")) {
    node.SetShape(Shape(node.rank(), Dim::Unknown()));
  } else if (count.is_constant()) {
    node.SetShape(Shape(node.rank() - count.value(), Dim::Unknown()));
  }
  return absl::OkStatus();
}

absl::Status InferReduce(Inference& node) {
  std::optional<Dims> given(std::in_place);
  if (node.has_input(1) && Product(node.shape(1)) != 0) {
    if (node.rank(1) > 1) {
      return Invalid("the axes have the shape ", ToString(node.shape(1)), ", and must be a list");
    }
    given = node.ConstantInts(1);
  }
  if (!given) return InferReducedRank(node);
  STROP_RETURN_IF_ERROR(CheckAxes(*given, node.rank()).status());
  node.SetShape(ReducedShape(node, ReducedAxes(*given, node.rank(), node.attrs())));
  return absl::OkStatus();
}

// For these two, CheckAndInfer keeps the tracked total only if the output is a single number.
absl::Status InferReduceSum(Inference& node) {
  if (const std::optional<std::vector<Dim>> elements = node.TrackedInts(0)) {
    Dim sum = 0;
    for (const Dim& element : *elements) sum = sum + element;
    node.SetElements({sum});
  }
  return InferReduce(node);
}

absl::Status InferReduceProd(Inference& node) {
  if (const std::optional<std::vector<Dim>> elements = node.TrackedInts(0)) {
    node.SetElements({Product(*elements)});
  }
  return InferReduce(node);
}

absl::Status InferArgExtreme(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(node.attrs().Int("axis"), node.rank()));
  Shape shape = ReducedShape(node, {axis});
  if (node.shape()[axis] == 0 && Differ(Product(shape), 0)) {
    return Invalid("axis ", axis, " is empty, so no element can be picked");
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferCumSum(Inference& node) {
  if (Differ(Product(node.shape(1)), 1)) {
    return Invalid("the axis has the shape ", ToString(node.shape(1)), ", and must be one number");
  }
  const std::optional<std::vector<Dim>> axis = node.TrackedInts(1);
  if (axis && axis->front().is_constant()) {
    STROP_RETURN_IF_ERROR(CheckAxis(axis->front().value(), node.rank()).status());
  }
  return InferSameShape(node);
}

double OnePerInputElement(const Problem& problem) {
  return static_cast<double>(problem.input().count());
}

OpDef ReduceOp(absl::string_view name, absl::string_view signature = "N I? -> N") {
  return {.name = name,
          .signature = signature,
          .attributes = {Defaulted("keepdims", 1), Defaulted("noop_with_empty_axes", 0)},
          .infer = InferReduce,
          .operations = OnePerInputElement,
          .axes = {.input = 1}};
}

}  // namespace

Dims ReducedAxes(DimSpan given, int64_t rank, const Attributes& attrs) {
  if (given.empty() && !attrs.Flag("noop_with_empty_axes")) return AllAxes(rank);
  Dims axes;
  for (const int64_t axis : given) axes.push_back(WrapAxis(axis, rank));
  std::ranges::sort(axes);
  return axes;
}

void DefineReductionOps(OpList& ops) {
  ops.emplace_back(ReduceOp("ReduceSum")).infer = InferReduceSum;
  ops.emplace_back(ReduceOp("ReduceProd")).infer = InferReduceProd;
  ops.emplace_back(ReduceOp("ReduceLogSum")).amplified_inputs = TheseInputs<1>;
  for (const char* name :
       {"ReduceMean", "ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"}) {
    ops.push_back(ReduceOp(name));
  }
  for (const char* name : {"ReduceMax", "ReduceMin"}) {
    ops.emplace_back(ReduceOp(name, "T I? -> T")).picks_elements = true;
  }

  for (const char* name : {"ArgMax", "ArgMin"}) {
    ops.push_back({.name = name,
                   .signature = "T -> l",
                   .attributes = {Defaulted("axis", 0), Defaulted("keepdims", 1),
                                  Defaulted("select_last_index", 0)},
                   .infer = InferArgExtreme,
                   .operations = OnePerInputElement,
                   .axes = {.attribute = "axis"},
                   .amplified_inputs = TheseInputs<1>});
  }
  ops.push_back({.name = "CumSum",
                 .signature = "N I -> N",
                 .attributes = {Defaulted("exclusive", 0), Defaulted("reverse", 0)},
                 .infer = InferCumSum,
                 .axes = {.input = 1}});
}

}  // namespace strop
