#include "schema/ops/movement/generating.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::StatusOr<DataType> ConstantOfShapeType(const Node& node, int /*output*/) {
  const auto& value = node.params.Get<ConstantOfShapeParams>().value;
  if (value.count() != 1) return Invalid("value has ", value.count(), " elements, not one");
  return value.type();
}

absl::Status InferConstantOfShape(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const SizeList shape, ReadSizes(node, 0, "the shape"));
  if (!shape) return absl::OkStatus();
  node.SetShape(*shape);
  const Dim count = Product(*shape);
  if (!node.is_binding() && count.is_constant() && count.value() >= 0 &&
      count.value() <= kMostTrackedElements) {
    const Dim value = node.params<ConstantOfShapeParams>().value.ToInts().front();
    node.SetElements(Shape(count.value(), value));
  }
  return absl::OkStatus();
}

absl::StatusOr<Dim> IntegerRangeLength(Inference& node) {
  const SizeList start = node.Ints(0);
  const SizeList limit = node.Ints(1);
  const std::optional<Dims> delta = node.ConstantInts(2);
  if (delta && delta->front() == 0) return Invalid("delta is 0");
  if (!start || !limit || !delta) return Dim::Unknown();
  const Dim steps = delta->front() > 0
                        ? CeilDivide(limit->front() - start->front(), delta->front())
                        : CeilDivide(start->front() - limit->front(), Dim(0) - delta->front());
  Dim length = Larger(steps, 0);
  if (length.is_unknown() && ToDims(*start) && ToDims(*limit)) {
    return Invalid("the range is too long");
  }
  return length;
}

absl::StatusOr<Dim> FloatRangeLength(Inference& node) {
  const std::optional<Tensor> start = node.Data(0);
  const std::optional<Tensor> limit = node.Data(1);
  const std::optional<Tensor> delta = node.Data(2);
  if (!start || !limit || !delta) return Dim::Unknown();
  if (delta->Read<double>()[0] == 0) return Invalid("delta is 0");
  double distance = limit->Read<double>()[0] - start->Read<double>()[0];
  // Rounded as ONNX Runtime rounds it, which can decide whether there is one more element.
  if (node.type() == DataType::kF32) distance = static_cast<float>(distance);
  const double steps = std::ceil(distance / delta->Read<double>()[0]);
  if (std::isnan(steps) || steps > static_cast<double>(kMaxTensorBytes)) {
    return Invalid("the range is too long");
  }
  return Dim(static_cast<int64_t>(std::max(steps, 0.0)));
}

absl::Status InferRange(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckSingle(node, 0, "start"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 1, "limit"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 2, "delta"));
  STROP_ASSIGN_OR_RETURN(const Dim length,
                         IsFloat(node.type()) ? FloatRangeLength(node) : IntegerRangeLength(node));
  node.SetShape({length});
  return absl::OkStatus();
}

absl::Status InferOneHot(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<OneHotParams>().axis, node.rank() + 1));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 1, "depth"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), {2}, "values"));
  const SizeList depth = node.Ints(1);
  Shape shape = node.shape();
  shape.insert(shape.begin() + axis, depth ? depth->front() : Dim::Unknown());
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<DataType> EyeLikeType(const Node& node, int /*output*/) {
  return node.params.Get<EyeLikeParams>().dtype.value_or(node.input(0)->type.element);
}

absl::Status InferEyeLike(Inference& node) {
  if (node.rank() != 2) return Invalid("the shape ", ToString(node.shape()), " is not a matrix");
  return InferSameShape(node);
}

absl::Status InferTrilu(Inference& node) {
  if (node.rank() < 2) return Invalid("the shape ", ToString(node.shape()), " holds no matrix");
  STROP_RETURN_IF_ERROR(CheckSingle(node, 1, "k"));
  return InferSameShape(node);
}

}  // namespace

void DefineGeneratingOps(OpList& ops) {
  ops.push_back({.id = op::kConstantOfShape,
                 .signature = "I -> _",
                 .infer = InferConstantOfShape,
                 .output_type = ConstantOfShapeType,
                 .infallible = true,
                 .shaping_inputs = 0b1});
  ops.push_back({.id = op::kRange,
                 .signature = "N N N -> N",
                 .infer = InferRange,
                 .infallible = true,
                 .shaping_inputs = 0b111});
  ops.push_back({.id = op::kOneHot,
                 .signature = "N M T -> T",
                 .infer = InferOneHot,
                 .infallible = true,
                 .shaping_inputs = 0b10});
  ops.push_back({.id = op::kEyeLike,
                 .signature = "T -> _",
                 .infer = InferEyeLike,
                 .output_type = EyeLikeType,
                 .infallible = true});
  ops.push_back(
      {.id = op::kTrilu, .signature = "T I? -> T", .infer = InferTrilu, .infallible = true});
}

}  // namespace strop
