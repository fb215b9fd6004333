#include "runtime/api/frame.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "schema/tensor/elements.h"

namespace strop::api {
namespace {

constexpr float kWhite = 255;
constexpr float kInt8Offset = 128;
// The shares of red, green and blue in grey, by ITU-R BT.601.
constexpr std::array<float, kColorChannels> kLuma = {0.299F, 0.587F, 0.114F};

void ChooseRule(const PictureInput& input, const FrameSettings& settings, FrameTarget& target) {
  using enum FrameTarget::RuleSource;
  target.quantizes = !input.scales.empty();
  const bool takes_reals = IsFloat(target.type) || target.quantizes;
  if (!settings.rule.mean.empty()) {
    target.rule = settings.rule;
    target.rule_source = kCaller;
  } else if (takes_reals && !input.rule->mean.empty()) {
    target.rule = *input.rule;
    target.rule_source = kModel;
  } else if (takes_reals && SizeOf(target.type) > 1) {
    target.rule = {{0}, {kWhite}};
    target.rule_source = kUnitRange;
  } else {
    // Calibration spreads black to white over the eight bits, whatever real range that was.
    target.rule = {{target.type == DataType::kI8 ? kInt8Offset : 0}, {1}};
    target.rule_source = kBytes;
    target.quantizes = false;
  }
}

// Which stretch of the frame is shown along one axis, and from which pixel of the input on.
struct AxisPlacement {
  AxisScaling scaling;
  int64_t margin = 0;

  double scale() const { return scaling.length / static_cast<double>(scaling.size); }
  double offset() const { return scaling.start - static_cast<double>(margin) * scale(); }
};

// `step` is frame pixels per input pixel, when proportions are kept.
AxisPlacement PlaceAxis(strop_fit fit, int64_t frame_size, int64_t input_size, double step) {
  const auto whole = static_cast<double>(frame_size);
  if (fit == STROP_FIT_CROP) {
    const double length = std::min(whole, static_cast<double>(input_size) * step);
    return {{(whole - length) / 2, length, input_size}};
  }
  const int64_t size = fit == STROP_FIT_LETTERBOX
                           ? std::clamp<int64_t>(std::llround(whole / step), 1, input_size)
                           : input_size;
  return {{0, whole, size}, (input_size - size) / 2};
}

// Normalizes, quantizes and stores the levels of one channel.
class ChannelWriter {
 public:
  ChannelWriter(const FrameTarget& target, int64_t channel, void* data)
      : writer_(target.type, data),
        is_integer_(IsInteger(target.type)),
        start_(target.channels_last ? channel : channel * target.height * target.width),
        stride_(target.channels_last ? target.channels : 1),
        scale_(target.scale),
        zero_point_(static_cast<double>(target.zero_point)) {
    const size_t pair = target.rule.mean.size() == 1 ? 0 : channel;
    mean_ = target.rule.mean[pair];
    deviation_ = target.rule.deviation[pair];
    const bool is_signed = kSignedTypes.Contains(target.type);
    const int bits = static_cast<int>(SizeOf(target.type)) * std::numeric_limits<uint8_t>::digits;
    const double bound = std::ldexp(1.0, is_signed ? bits - 1 : bits);
    lowest_ = is_signed ? -bound : 0;
    highest_ = bound - 1;
  }

  void Set(int64_t pixel, float level) const {
    const float real = (level - mean_) / deviation_;
    writer_.Set(start_ + pixel * stride_,
                is_integer_
                    ? std::clamp(std::nearbyint(real / scale_) + zero_point_, lowest_, highest_)
                    : real);
  }

 private:
  ElementWriter<double> writer_;
  bool is_integer_;
  int64_t start_;
  int64_t stride_;
  float scale_;
  double zero_point_;
  float mean_ = 0;
  float deviation_ = 1;
  double lowest_ = 0;
  double highest_ = 0;
};

float GreyLevel(const SourceFrame& frame, const float* pixel) {
  if (frame.grid.channels == 1) return *pixel;
  float level = 0;
  for (int color = 0; color < kColorChannels; ++color) {
    level += kLuma[color] * pixel[frame.colors[color]];
  }
  return level;
}

}  // namespace

PixelRule PairUp(absl::Span<const float> mean, absl::Span<const float> deviation) {
  PixelRule rule = {{mean.begin(), mean.end()}, {deviation.begin(), deviation.end()}};
  const size_t count = std::max(mean.size(), deviation.size());
  rule.mean.resize(count, mean.empty() ? 0 : mean.back());
  rule.deviation.resize(count, deviation.empty() ? 1 : deviation.back());
  return rule;
}

absl::Status CheckPixelRule(absl::Span<const float> mean, absl::Span<const float> deviation) {
  for (const size_t count : {mean.size(), deviation.size()}) {
    if (count != 1 && count != kColorChannels) {
      return Invalid("a mean or deviation is 1 or 3 numbers, not ", count);
    }
  }
  if (!std::ranges::all_of(mean, [](float number) { return std::isfinite(number); }) ||
      !std::ranges::all_of(deviation, [](float number) { return std::isnormal(number); })) {
    return Invalid("a mean and a deviation must be finite, and the deviation cannot be zero");
  }
  return absl::OkStatus();
}

std::optional<PictureAxes> FindPictureAxes(DimSpan shape) {
  constexpr size_t kPictureRank = 3;
  const bool has_batch = shape.size() == kPictureRank + 1;
  if (has_batch ? shape[0] != 1 && shape[0] != kDynamicDim : shape.size() != kPictureRank) {
    return std::nullopt;
  }
  const size_t first = has_batch ? 1 : 0;
  const size_t last = shape.size() - 1;
  const auto holds_channels = [&](size_t axis) {
    return shape[axis] == 1 || shape[axis] == kColorChannels;
  };
  if (holds_channels(first) == holds_channels(last)) return std::nullopt;
  return holds_channels(first) ? PictureAxes{first, first + 1} : PictureAxes{last, first};
}

absl::StatusOr<SourceFrame> DescribeFrame(const void* pixels, int width, int height, size_t stride,
                                          strop_pixel_format format) {
  if (format < STROP_PIXELS_RGB || format > STROP_PIXELS_GRAY) {
    return Invalid(format, " is not a strop_pixel_format");
  }
  const bool has_alpha = format == STROP_PIXELS_RGBA || format == STROP_PIXELS_BGRA;
  const int channels = format == STROP_PIXELS_GRAY ? 1 : kColorChannels + (has_alpha ? 1 : 0);
  if (width <= 0 || height <= 0) return Invalid("the frame is ", width, "x", height, " pixels");
  STROP_RETURN_IF_ERROR(CheckDims(DataType::kU8, {height, width, channels}));
  const size_t row_bytes = static_cast<size_t>(width) * channels;
  if (stride == 0) stride = row_bytes;
  if (stride < row_bytes || stride > static_cast<size_t>(kMaxTensorBytes / height)) {
    return Invalid("a stride of ", stride, " bytes does not suit rows of ", row_bytes);
  }

  SourceFrame frame = {{static_cast<const uint8_t*>(pixels), width, height, stride, channels}};
  if (channels > 1) frame.colors = {0, 1, 2};
  if (format == STROP_PIXELS_BGR || format == STROP_PIXELS_BGRA) std::ranges::reverse(frame.colors);
  return frame;
}

absl::StatusOr<FrameTarget> DescribeTarget(const PictureInput& input, DimSpan dims,
                                           const FrameSettings& settings) {
  const auto refuse = [&](absl::string_view why) {
    return Invalid("input ", Quoted(input.name), " (", NameOf(input.type), " ", ToString(dims),
                   ") cannot take a picture: ", why);
  };
  // A dynamic dimension is not the channels, even when it happens to be 3.
  std::optional<PictureAxes> axes = FindPictureAxes(input.shape);
  if (!axes) axes = FindPictureAxes(dims);
  if (!axes || ElementCount(dims) == 0 || (dims.size() > 3 && dims[0] != 1)) {
    return refuse("its shape is not plainly one picture with 1 or 3 channels, first or last");
  }
  if (input.type == DataType::kBool) return refuse("it does not hold numbers");

  FrameTarget target = {.type = input.type,
                        .channels = dims[axes->channels],
                        .height = dims[axes->height],
                        .width = dims[axes->height + 1],
                        .channels_last = axes->channels > axes->height};
  ChooseRule(input, settings, target);
  if (const absl::Status valid = CheckPixelRule(target.rule.mean, target.rule.deviation);
      !valid.ok()) {
    return refuse(valid.message());
  }
  if (std::ssize(target.rule.mean) > target.channels) {
    return refuse("it has one channel, but the mean and deviation are for three");
  }
  if (!target.quantizes) return target;
  if (input.scales.size() != 1) return refuse("it is quantized per axis");
  target.scale = input.scales.front();
  target.zero_point = input.zero_points.front();
  return target;
}

strop_frame_mapping FillFromFrame(const SourceFrame& frame, const FrameTarget& target,
                                  const FrameSettings& settings, Resampler& resampler, void* data) {
  const PixelGrid& grid = frame.grid;
  const double step_x = static_cast<double>(grid.width) / static_cast<double>(target.width);
  const double step_y = static_cast<double>(grid.height) / static_cast<double>(target.height);
  const double step =
      settings.fit == STROP_FIT_CROP ? std::min(step_x, step_y) : std::max(step_x, step_y);
  const AxisPlacement across = PlaceAxis(settings.fit, grid.width, target.width, step);
  const AxisPlacement down = PlaceAxis(settings.fit, grid.height, target.height, step);
  resampler.Start(grid, across.scaling, down.scaling);

  absl::InlinedVector<ChannelWriter, kColorChannels> writers;
  for (int64_t channel = 0; channel < target.channels; ++channel) {
    writers.emplace_back(target, channel, data);
  }
  for (int64_t y = 0; y < target.height; ++y) {
    const bool shown = y >= down.margin && y < down.margin + down.scaling.size;
    const float* const row = shown ? resampler.Row(y - down.margin).data() : nullptr;
    const int64_t end = shown ? across.margin + across.scaling.size : 0;
    for (int64_t channel = 0; channel < target.channels; ++channel) {
      const int color = frame.colors[settings.bgr ? kColorChannels - 1 - channel : channel];
      for (int64_t x = 0; x < target.width; ++x) {
        float level = 0;
        if (x >= across.margin && x < end) {
          const float* const pixel = row + (x - across.margin) * grid.channels;
          level = target.channels == 1 ? GreyLevel(frame, pixel) : pixel[color];
        }
        writers[channel].Set(y * target.width + x, level);
      }
    }
  }
  return {static_cast<float>(across.scale()), static_cast<float>(down.scale()),
          static_cast<float>(across.offset()), static_cast<float>(down.offset())};
}

}  // namespace strop::api
