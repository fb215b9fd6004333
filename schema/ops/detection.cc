// TFLite's custom operator TFLite_Detection_PostProcess, with its FlexBuffers keys as attributes:
//
//   (box codes [N, boxes, 4 or more], scores [N, boxes, columns], anchors [boxes, 4])
//       -> boxes [N, rows, 4], classes [N, rows], scores [N, rows], count [N]
//
// `rows` is max_detections * max_classes_per_detection. Rows that hold no detection are zero.
#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"

namespace strop {
namespace {

absl::Status CheckDetectionCount(const Attributes& attrs, absl::string_view name, int64_t least) {
  // Far above any real model, and low enough for the product of two.
  constexpr int64_t kMost = 1 << 24;
  if (attrs.Int(name) >= least && attrs.Int(name) <= kMost) return absl::OkStatus();
  return Invalid(name, " is ", attrs.Int(name), ", not ", least, " to ", kMost);
}

absl::Status InferDetection(Inference& node) {
  const Attributes& attrs = node.attrs();
  STROP_RETURN_IF_ERROR(CheckDetectionCount(attrs, "max_detections", 0));
  STROP_RETURN_IF_ERROR(CheckDetectionCount(attrs, "max_classes_per_detection", 1));
  STROP_RETURN_IF_ERROR(CheckDetectionCount(attrs, "num_classes", 1));
  STROP_RETURN_IF_ERROR(CheckDetectionCount(attrs, "detections_per_class", 0));

  const Shape& codes = node.shape(0);
  STROP_RETURN_IF_ERROR(CheckShape(codes, UnknownShape(3), "the input of box codes"));
  if (codes[2].is_constant() && codes[2].value() < 4) {
    return Invalid("a box's code has ", codes[2].value(), " numbers, and needs 4");
  }
  STROP_RETURN_IF_ERROR(
      CheckShape(node.shape(1), {codes[0], codes[1], Dim::Unknown()}, "the input of scores"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), {codes[1], 4}, "the input of anchors"));
  const Dim& columns = node.shape(1)[2];
  if (columns.is_constant() && columns.value() < attrs.Int("num_classes")) {
    return Invalid("a box has ", columns.value(), " scores for ", attrs.Int("num_classes"),
                   " classes");
  }
  const int64_t rows = attrs.Int("max_detections") * attrs.Int("max_classes_per_detection");
  node.SetShape({codes[0], rows, 4});
  node.SetShape({codes[0], rows}, 1);
  node.SetShape({codes[0], rows}, 2);
  node.SetShape({codes[0]}, 3);
  return absl::OkStatus();
}

}  // namespace

void DefineDetectionOp(OpList& ops) {
  using enum AttributeKind;
  ops.push_back(
      {.name = "DetectionPostProcess",
       .signature = "f f f -> f f f f",
       .attributes = {Required("max_detections", kInt), Required("max_classes_per_detection", kInt),
                      Required("num_classes", kInt), Required("nms_score_threshold", kFloat),
                      Required("nms_iou_threshold", kFloat), Required("y_scale", kFloat),
                      Required("x_scale", kFloat), Required("h_scale", kFloat),
                      Required("w_scale", kFloat), Defaulted("detections_per_class", 100),
                      Defaulted("use_regular_nms", 0)},
       .infer = InferDetection});
}

}  // namespace strop
