#include "schema/ops/detection.h"

#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::Status CheckDetectionCount(int64_t count, absl::string_view name, int64_t least) {
  // Far above any real model, and low enough that multiplying two counts cannot overflow.
  constexpr int64_t kMost = 1 << 24;
  if (count >= least && count <= kMost) return absl::OkStatus();
  return Invalid(name, " is ", count, ", not ", least, " to ", kMost);
}

absl::Status InferDetection(Inference& node) {
  const auto& params = node.params<DetectionParams>();
  STROP_RETURN_IF_ERROR(CheckDetectionCount(params.max_detections, "max_detections", 0));
  STROP_RETURN_IF_ERROR(
      CheckDetectionCount(params.max_classes_per_detection, "max_classes_per_detection", 1));
  STROP_RETURN_IF_ERROR(CheckDetectionCount(params.num_classes, "num_classes", 1));
  STROP_RETURN_IF_ERROR(
      CheckDetectionCount(params.detections_per_class, "detections_per_class", 0));

  const Shape& codes = node.shape(0);
  STROP_RETURN_IF_ERROR(CheckShape(codes, UnknownShape(3), "the input of box codes"));
  if (codes[2].is_constant() && codes[2].value() < 4) {
    return Invalid("a box's code has ", codes[2].value(), " numbers, and needs 4");
  }
  STROP_RETURN_IF_ERROR(
      CheckShape(node.shape(1), {codes[0], codes[1], Dim::Unknown()}, "the input of scores"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), {codes[1], 4}, "the input of anchors"));
  const Dim& columns = node.shape(1)[2];
  if (columns.is_constant() && columns.value() < params.num_classes) {
    return Invalid("a box has ", columns.value(), " scores for ", params.num_classes, " classes");
  }
  const int64_t rows = params.max_detections * params.max_classes_per_detection;
  node.SetShape({codes[0], rows, 4});
  node.SetShape({codes[0], rows}, 1);
  node.SetShape({codes[0], rows}, 2);
  node.SetShape({codes[0]}, 3);
  return absl::OkStatus();
}

}  // namespace

void DefineDetectionOp(OpList& ops) {
  ops.push_back(
      {.id = op::kDetectionPostProcess, .signature = "f f f -> f f f f", .infer = InferDetection});
}

}  // namespace strop
