// Resize, and what its shape rule and its kernels must agree on.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct ResizeParams {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  // kTfHalfPixelForNn is from opset 11.
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kTfCropAndResize,
    kTfHalfPixelForNn
  };
  enum class Rounding : uint8_t { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };
  enum class AspectRatio : uint8_t { kStretch, kNotLarger, kNotSmaller };

  Mode mode = Mode::kNearest;
  Coordinates coordinate_transformation_mode = Coordinates::kHalfPixel;
  Rounding nearest_mode = Rounding::kRoundPreferFloor;
  AspectRatio keep_aspect_ratio_policy = AspectRatio::kStretch;
  std::optional<Dims> axes;
  bool antialias = false;
  float cubic_coeff_a = -0.75F;
  bool exclude_outside = false;
  float extrapolation_value = 0;

  bool crops() const { return coordinate_transformation_mode == Coordinates::kTfCropAndResize; }
  void Describe(Fields& fields) {
    static constexpr absl::string_view kModeNames[] = {"nearest", "linear", "cubic"};
    static constexpr absl::string_view kCoordinatesNames[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",  "align_corners",
        "asymmetric", "tf_crop_and_resize",   "tf_half_pixel_for_nn"};
    static constexpr absl::string_view kRoundingNames[] = {"round_prefer_floor",
                                                           "round_prefer_ceil", "floor", "ceil"};
    static constexpr absl::string_view kAspectRatioNames[] = {"stretch", "not_larger",
                                                              "not_smaller"};
    fields.OneOf("mode", mode, kModeNames);
    fields.OneOf("coordinate_transformation_mode", coordinate_transformation_mode,
                 kCoordinatesNames);
    fields.OneOf("nearest_mode", nearest_mode, kRoundingNames);
    fields.OneOf("keep_aspect_ratio_policy", keep_aspect_ratio_policy, kAspectRatioNames);
    fields.Add("axes", axes);
    fields.Add("antialias", antialias);
    fields.Add("cubic_coeff_a", cubic_coeff_a);
    fields.Add("exclude_outside", exclude_outside);
    fields.Add("extrapolation_value", extrapolation_value);
  }
};

namespace op {
inline constexpr Op<ResizeParams> kResize("Resize");
}  // namespace op

inline constexpr int kResizeRoi = 1;
inline constexpr int kResizeScales = 2;
inline constexpr int kResizeSizes = 3;

// The axes that roi, scales and sizes describe, as given.
Dims ResizeAxes(const ResizeParams& params, int64_t rank);

// The one scale of all `axes` under a keep_aspect_ratio_policy other than "stretch".
float AspectKeepingScale(const ResizeParams& params, DimSpan dims, DimSpan axes, DimSpan sizes);

}  // namespace strop
