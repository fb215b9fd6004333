
#include "schema/ops/math/reductions.h"

#include <algorithm>

#include "schema/graph/problem.h"
#include "schema/ops/math/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

Shape ReducedShape(const Inference& node, DimSpan axes, bool keepdims) {
  Shape shape;
  for (int64_t axis = 0; axis < node.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(node.shape()[axis]);
    } else if (keepdims) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

// For axes that are known only at run time: at most the output's rank can be inferred.
absl::Status InferReducedRank(Inference& node) {
  const Dim count = Product(node.shape(1));
  if (count.is_constant() && count.value() > node.rank()) {
    return Invalid("it names ", count.value(), " axes of a tensor of rank ", node.rank());
  }
  if (node.params<ReduceParams>().keepdims) {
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
  const auto& params = node.params<ReduceParams>();
  node.SetShape(ReducedShape(node, ReducedAxes(*given, node.rank(), params), params.keepdims));
  return absl::OkStatus();
}

// ReduceSum and ReduceProd track the total of all elements. CheckAndInfer keeps it only if the
// output is a single number.
absl::Status InferReduceSum(Inference& node) {
  if (const std::optional<Shape> elements = node.TrackedInts(0)) {
    Dim sum = 0;
    for (const Dim& element : *elements) sum = sum + element;
    node.SetElements({sum});
  }
  return InferReduce(node);
}

absl::Status InferReduceProd(Inference& node) {
  if (const std::optional<Shape> elements = node.TrackedInts(0)) {
    node.SetElements({Product(*elements)});
  }
  return InferReduce(node);
}

absl::Status InferArgExtreme(Inference& node) {
  const auto& params = node.params<ArgReduceParams>();
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(params.axis, node.rank()));
  Shape shape = ReducedShape(node, {axis}, params.keepdims);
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
  const std::optional<Shape> axis = node.TrackedInts(1);
  if (axis && axis->front().is_constant()) {
    STROP_RETURN_IF_ERROR(CheckAxis(axis->front().value(), node.rank()).status());
  }
  return InferSameShape(node);
}

double OnePerInputElement(const Problem& problem) {
  return static_cast<double>(problem.input().count());
}

OpDef ReduceOp(DeclaredOp id, absl::string_view signature = "N I? -> N") {
  return {.id = id,
          .signature = signature,
          .infer = InferReduce,
          .operations = OnePerInputElement,
          .axes = {.input = 1},
          .shaping_inputs = 0b10};
}

}  // namespace

Dims ReducedAxes(DimSpan given, int64_t rank, const ReduceParams& params) {
  if (given.empty() && !params.noop_with_empty_axes) return AllAxes(rank);
  Dims axes;
  for (const int64_t axis : given) axes.push_back(WrapAxis(axis, rank));
  std::sort(axes.begin(), axes.end());
  return axes;
}

void DefineReductionOps(OpList& ops) {
  ops.emplace_back(ReduceOp(op::kReduceSum)).infer = InferReduceSum;
  ops.emplace_back(ReduceOp(op::kReduceProd)).infer = InferReduceProd;
  ops.emplace_back(ReduceOp(op::kReduceLogSum)).amplified_inputs = TheseInputs<1>;
  for (const DeclaredOp id : DeclaredOps{op::kReduceMean, op::kReduceL1, op::kReduceL2,
                                         op::kReduceLogSumExp, op::kReduceSumSquare}) {
    ops.push_back(ReduceOp(id));
  }
  for (const DeclaredOp id : DeclaredOps{op::kReduceMax, op::kReduceMin}) {
    ops.emplace_back(ReduceOp(id, "T I? -> T")).picks_elements = true;
  }

  for (const DeclaredOp id : DeclaredOps{op::kArgMax, op::kArgMin}) {
    ops.push_back({.id = id,
                   .signature = "T -> l",
                   .infer = InferArgExtreme,
                   .operations = OnePerInputElement,
                   .axes = AxisParam<ArgReduceParams>(),
                   .amplified_inputs = TheseInputs<1>});
  }
  ops.push_back(
      {.id = op::kCumSum, .signature = "N I -> N", .infer = InferCumSum, .axes = {.input = 1}});
}

}  // namespace strop
