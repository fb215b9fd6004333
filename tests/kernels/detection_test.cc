#include <cmath>

#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

// Three boxes: the second covers half of the first, and the third lies apart and is doubled in
// width. The first score of each is the background's.
absl::StatusOr<std::vector<Tensor>> Detect(const Attributes& changes) {
  Attributes attrs = {{"max_detections", 3},
                      {"max_classes_per_detection", 1},
                      {"num_classes", 2},
                      {"nms_score_threshold", 0.25F},
                      {"nms_iou_threshold", 0.4F},
                      {"y_scale", 10.0F},
                      {"x_scale", 20.0F},
                      {"h_scale", 1.0F},
                      {"w_scale", 5.0F}};
  for (const auto& [name, value] : changes) attrs.Set(name, value);
  return RunOpWithOutputs(
      4, "DetectionPostProcess",
      {Floats({1, 3, 4}, {0, 0, 0, 0, 0, 0, 0, 0, 10, 10, 0, 5 * std::log(2.0F)}),
       Floats({1, 3, 3}, {1, 0.9, 0.1, 1, 0.5, 0.8, 1, 0.125, 0.25}),
       Floats({3, 4}, {1, 1, 2, 2, 0.5, 1, 1, 2, 10, 10, 2, 2})},
      attrs);
}

TEST(DetectionPostProcess, DecodesAndSuppressesAcrossClasses) {
  const std::vector<Tensor> found = Must(Detect({}));
  EXPECT_TRUE(Near(found[0], Floats({1, 3, 4}, {0, 0, 2, 2, 11, 9, 13, 13, 0, 0, 0, 0})));
  EXPECT_TRUE(Near(found[1], Floats({1, 3}, {0, 1, 0})));
  EXPECT_TRUE(Near(found[2], Floats({1, 3}, {0.9, 0.25, 0})));
  EXPECT_TRUE(Near(found[3], FloatList({2})));
}

TEST(DetectionPostProcess, KeepsAnOverlapEqualToTheThreshold) {
  EXPECT_TRUE(
      Near(Must(Detect({{"nms_iou_threshold", 0.5F}}))[2], Floats({1, 3}, {0.9, 0.8, 0.25})));
}

TEST(DetectionPostProcess, ReportsSeveralClassesPerBox) {
  const std::vector<Tensor> found = Must(Detect({{"max_classes_per_detection", 2}}));
  EXPECT_TRUE(Near(found[1], Floats({1, 6}, {0, 1, 1, 0, 0, 0})));
  EXPECT_TRUE(Near(found[2], Floats({1, 6}, {0.9, 0.1, 0.25, 0.125, 0, 0})));
}

TEST(DetectionPostProcess, RegularSuppressionWorksClassByClass) {
  const std::vector<Tensor> found = Must(Detect({{"use_regular_nms", 1}}));
  EXPECT_TRUE(Near(found[1], Floats({1, 3}, {0, 1, 1})));
  EXPECT_TRUE(Near(found[2], Floats({1, 3}, {0.9, 0.8, 0.25})));
  EXPECT_TRUE(
      Near(Must(Detect({{"use_regular_nms", 1}, {"detections_per_class", 1}}))[3], FloatList({2})));
}

TEST(DetectionPostProcess, RefusesImpossibleCounts) {
  EXPECT_TRUE(FailsWith(Detect({{"num_classes", 4}}), "3 scores for 4 classes"));
  EXPECT_TRUE(FailsWith(Detect({{"max_detections", -1}}), "max_detections is -1"));
}

}  // namespace
}  // namespace strop
