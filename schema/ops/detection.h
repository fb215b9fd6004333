// TFLite's custom operator TFLite_Detection_PostProcess, with its FlexBuffers keys as attributes:
//
//   (box codes [N, boxes, 4 or more], scores [N, boxes, columns], anchors [boxes, 4])
//       -> boxes [N, rows, 4], classes [N, rows], scores [N, rows], count [N]
//
// `rows` is max_detections * max_classes_per_detection. Rows that hold no detection are zero.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct DetectionParams {
  int64_t max_detections = 0;
  int64_t max_classes_per_detection = 0;
  int64_t num_classes = 0;
  float nms_score_threshold = 0;
  float nms_iou_threshold = 0;
  float y_scale = 0;
  float x_scale = 0;
  float h_scale = 0;
  float w_scale = 0;
  int64_t detections_per_class = 100;
  bool use_regular_nms = false;

  void Describe(Fields& fields) {
    fields.Require("max_detections", max_detections);
    fields.Require("max_classes_per_detection", max_classes_per_detection);
    fields.Require("num_classes", num_classes);
    fields.Require("nms_score_threshold", nms_score_threshold);
    fields.Require("nms_iou_threshold", nms_iou_threshold);
    fields.Require("y_scale", y_scale);
    fields.Require("x_scale", x_scale);
    fields.Require("h_scale", h_scale);
    fields.Require("w_scale", w_scale);
    fields.Add("detections_per_class", detections_per_class);
    fields.Add("use_regular_nms", use_regular_nms);
  }
};

namespace op {
inline constexpr Op<DetectionParams> kDetectionPostProcess("DetectionPostProcess");
}  // namespace op

}  // namespace strop
