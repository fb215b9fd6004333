// From a camera frame to the elements of an input.
#pragma once

#include <array>
#include <optional>

#include "absl/container/inlined_vector.h"

#include "runtime/resampler/resampler.h"
#include "schema/tensor/dims.h"
#include "strop/strop.h"

namespace strop::api {

// How the C API writes a dynamic dimension.
inline constexpr int64_t kDynamicDim = -1;
inline constexpr int kColorChannels = 3;

// (pixel - mean) / deviation. The lists are equally long.
struct PixelRule {
  absl::InlinedVector<float, kColorChannels> mean;
  absl::InlinedVector<float, kColorChannels> deviation;
};

// Repeats a lone number to match the other list. An empty list is a mean of 0 or a deviation of 1.
PixelRule PairUp(absl::Span<const float> mean, absl::Span<const float> deviation);
absl::Status CheckPixelRule(absl::Span<const float> mean, absl::Span<const float> deviation);

struct FrameSettings {
  strop_fit fit = STROP_FIT_STRETCH;
  bool bgr = false;
  // Empty for the default.
  PixelRule rule;
};

struct PictureAxes {
  size_t channels = 0;
  // The width follows it.
  size_t height = 0;
};

// Nothing unless just one reading of `shape` is a picture. Sizes may be kDynamicDim.
std::optional<PictureAxes> FindPictureAxes(DimSpan shape);

struct SourceFrame {
  PixelGrid grid;
  // Where red, green and blue are within a pixel.
  std::array<int, kColorChannels> colors = {};
};

absl::StatusOr<SourceFrame> DescribeFrame(const void* pixels, int width, int height, size_t stride,
                                          strop_pixel_format format);

// An input that takes a picture, and how pixels become its numbers.
struct FrameTarget {
  enum class RuleSource : uint8_t { kCaller, kModel, kUnitRange, kBytes };

  DataType type = DataType::kF32;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_last = false;
  PixelRule rule;
  RuleSource rule_source = RuleSource::kCaller;
  // If not, the normalized numbers are stored as they are.
  bool quantizes = false;
  float scale = 1;
  int64_t zero_point = 0;
};

// What the model declares about an input.
struct PictureInput {
  absl::string_view name;
  DataType type;
  // With kDynamicDim in it.
  DimSpan shape;
  // The model's own, which may be empty.
  const PixelRule* rule;
  // Empty unless it is quantized.
  absl::Span<const float> scales;
  absl::Span<const int64_t> zero_points;
};

// `dims` is its shape now.
absl::StatusOr<FrameTarget> DescribeTarget(const PictureInput& input, DimSpan dims,
                                           const FrameSettings& settings);

strop_frame_mapping FillFromFrame(const SourceFrame& frame, const FrameTarget& target,
                                  const FrameSettings& settings, Resampler& resampler, void* data);

}  // namespace strop::api
