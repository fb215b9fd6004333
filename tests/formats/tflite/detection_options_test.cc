// The FlexBuffers options of TFLite_Detection_PostProcess, which the file's verifier does not see.
#include <limits>

#include "flatbuffers/flexbuffers.h"
#include "gmock/gmock.h"

#include "schema/ops/detection.h"
#include "tests/formats/tflite/model_writer.h"
#include "tests/support/testing.h"

namespace strop::tflite {
namespace {

// Each count is stored as a real, and each real as an integer.
std::vector<uint8_t> DetectionOptionsWith(double max_detections) {
  flexbuffers::Builder out;
  out.Map([&] {
    out.Double("max_detections", max_detections);
    for (const char* key : {"max_classes_per_detection", "num_classes"}) out.Double(key, 1);
    for (const char* key :
         {"nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"}) {
      out.Int(key, 1);
    }
  });
  out.Finish();
  return out.GetBuffer();
}

absl::StatusOr<ModelDefinition> ReadDetectorWith(std::vector<uint8_t> options) {
  ModelWriter writer;
  writer.subgraphs[0] = {.tensors = {{"codes", {1, 2, 4}},
                                     {"odds", {1, 2, 1}},
                                     {"anchors", {2, 4}},
                                     {"boxes"},
                                     {"classes"},
                                     {"scores"},
                                     {"count"}},
                         .operators = {{wire::Builtin::CUSTOM,
                                        {0, 1, 2},
                                        {3, 4, 5, 6},
                                        "TFLite_Detection_PostProcess",
                                        std::move(options)}},
                         .inputs = {0, 1, 2},
                         .outputs = {3, 4, 5, 6}};
  return ReadFrom(writer.Finish());
}

TEST(TfliteDetectionOptions, ANumberMayBeStoredAsEitherKind) {
  const ModelDefinition model = Must(ReadDetectorWith(DetectionOptionsWith(7)));
  const auto& params = model.signatures[0].graph.nodes().front().params.Get<DetectionParams>();
  EXPECT_EQ(params.max_detections, 7);
  EXPECT_EQ(params.y_scale, 1);
}

TEST(TfliteDetectionOptions, ACountThatIsNoIntegerIsRefused) {
  using Limits = std::numeric_limits<double>;
  for (const double count : {Limits::quiet_NaN(), Limits::infinity(), -1e30, 0x1p63, 2.5}) {
    EXPECT_TRUE(FailsWith(ReadDetectorWith(DetectionOptionsWith(count)),
                          "max_detections is not a whole number"))
        << count;
  }
}

TEST(TfliteDetectionOptions, TruncatedOnesAreRefused) {
  std::vector<uint8_t> options = DetectionOptionsWith(7);
  while (!options.empty()) {
    options.pop_back();
    EXPECT_TRUE(FailsWith(ReadDetectorWith(options), "TFLite_Detection_PostProcess"))
        << options.size();
  }
}

}  // namespace
}  // namespace strop::tflite
