// Operators that interpolate an image at coordinates which are data.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct GridSampleParams {
  enum class Mode : uint8_t { kLinear, kNearest, kCubic };
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  Mode mode = Mode::kLinear;
  Padding padding_mode = Padding::kZeros;
  bool align_corners = false;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kModeNames[] = {"linear", "nearest", "cubic"};
    static constexpr absl::string_view kPaddingNames[] = {"zeros", "border", "reflection"};
    fields.OneOf("mode", mode, kModeNames);
    fields.OneOf("padding_mode", padding_mode, kPaddingNames);
    fields.Add("align_corners", align_corners);
  }
};

struct RoiAlignParams {
  enum class Mode : uint8_t { kAvg, kMax };
  enum class Coordinates : uint8_t { kHalfPixel, kOutputHalfPixel };

  Mode mode = Mode::kAvg;
  Coordinates coordinate_transformation_mode = Coordinates::kHalfPixel;
  int64_t output_height = 1;
  int64_t output_width = 1;
  int64_t sampling_ratio = 0;
  float spatial_scale = 1;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kModeNames[] = {"avg", "max"};
    static constexpr absl::string_view kCoordinatesNames[] = {"half_pixel", "output_half_pixel"};
    fields.OneOf("mode", mode, kModeNames);
    fields.OneOf("coordinate_transformation_mode", coordinate_transformation_mode,
                 kCoordinatesNames);
    fields.Add("output_height", output_height);
    fields.Add("output_width", output_width);
    fields.Add("sampling_ratio", sampling_ratio);
    fields.Add("spatial_scale", spatial_scale);
  }
};

namespace op {
inline constexpr Op<GridSampleParams> kGridSample("GridSample");
inline constexpr Op<RoiAlignParams> kRoiAlign("RoiAlign");
}  // namespace op

}  // namespace strop
