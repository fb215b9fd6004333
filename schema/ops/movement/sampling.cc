#include "schema/ops/movement/sampling.h"

#include <algorithm>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::Status CheckSampledImage(const Inference& node) {
  if (std::find(node.shape().begin() + 2, node.shape().end(), 0) == node.shape().end()) {
    return absl::OkStatus();
  }
  return Invalid("the shape ", ToString(node.shape()), " has no pixel to sample");
}

absl::Status InferGridSample(Inference& node) {
  if (node.rank() < 3 || node.rank(1) != node.rank()) {
    return Invalid("a grid of shape ", ToString(node.shape(1)), " does not suit the shape ",
                   ToString(node.shape()));
  }
  STROP_RETURN_IF_ERROR(CheckSampledImage(node));
  Shape shape = node.shape(1);
  shape.front() = BetterKnown(shape.front(), node.shape().front());
  shape.back() = node.rank() - 2;
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), shape, "the grid"));
  shape.pop_back();
  shape.insert(shape.begin() + 1, node.shape()[1]);
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferRoiAlign(Inference& node) {
  constexpr int64_t kCoordinatesPerBox = 4;
  if (node.rank() != 4) return Invalid("it needs 4 axes, not the shape ", ToString(node.shape()));
  STROP_RETURN_IF_ERROR(CheckSampledImage(node));
  const Dim boxes = Product(node.shape(2));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), {boxes, kCoordinatesPerBox}, "rois"));
  const int64_t height = node.params<RoiAlignParams>().output_height;
  const int64_t width = node.params<RoiAlignParams>().output_width;
  if (height < 1 || width < 1) return Invalid("the output size is ", height, "x", width);
  node.SetShape({BetterKnown(node.shape(1)[0], boxes), node.shape()[1], height, width});
  return absl::OkStatus();
}

}  // namespace

void DefineSamplingOps(OpList& ops) {
  ops.push_back({.id = op::kGridSample,
                 .signature = "F G -> F",
                 .infer = InferGridSample,
                 .infallible = true});
  ops.push_back({.id = op::kRoiAlign, .signature = "F F I -> F", .infer = InferRoiAlign});
}

}  // namespace strop
