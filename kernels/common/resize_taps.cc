#include "kernels/common/resize_taps.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/movement/resize.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

using Coordinates = ResizeParams::Coordinates;
using Rounding = ResizeParams::Rounding;

template <typename Real>
Real SourceCoordinate(Coordinates mode, const ResizedAxis& axis, int64_t place) {
  constexpr Real kHalf = 0.5;
  const auto x = static_cast<Real>(place);
  const auto from = static_cast<Real>(axis.from);
  const auto to = static_cast<Real>(axis.to);
  const auto scale = static_cast<Real>(axis.scale);
  if (mode == Coordinates::kAsymmetric) return x / scale;
  // Aligns with the last pixel of the actual output, even if the scale asked for a fractional size.
  if (mode == Coordinates::kAlignCorners) return axis.to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (mode == Coordinates::kTfHalfPixelForNn) return (x + kHalf) / scale;
  if (mode == Coordinates::kPytorchHalfPixel && axis.to == 1) return 0;
  if (mode == Coordinates::kTfCropAndResize) {
    const double fraction = axis.to == 1 ? 0.5 : static_cast<double>(x) / (to - 1);
    return static_cast<Real>(std::lerp(axis.roi_start, axis.roi_end, fraction) * (from - 1));
  }
  const Real offset =
      mode == Coordinates::kHalfPixelSymmetric ? from / 2 * (1 - to / (scale * from)) : 0;
  return offset + (x + kHalf) / scale - kHalf;
}

double NearestPlace(Rounding mode, double x) {
  if (mode == Rounding::kFloor) return std::floor(x);
  if (mode == Rounding::kCeil) return std::ceil(x);
  // As in ONNX Runtime, a coordinate this near to a half counts as a tie, since float32 may just
  // miss one.
  constexpr double kHalf = 0.5 + 1e-6;
  return mode == Rounding::kRoundPreferCeil ? std::floor(x + kHalf) : std::ceil(x - kHalf);
}

// Appends the taps around `x`. The filter is widened by 1 / `shrink`.
void AppendFilterTaps(const ResizeParams& params, int64_t size, double x, double shrink,
                      ResizeTaps& taps) {
  const bool cubic = params.mode == ResizeParams::Mode::kCubic;
  const double cubic_a = params.cubic_coeff_a;
  const bool excludes_outside = params.exclude_outside;
  const int64_t first = static_cast<int64_t>(std::floor(x)) + 1 - taps.count / 2;
  double sum = 0;
  for (int64_t place = first; place < first + taps.count; ++place) {
    const double distance = std::abs(static_cast<double>(place) - x) * shrink;
    double weight = cubic ? CubicWeight(distance, cubic_a) : std::max(1 - distance, 0.0);
    if (excludes_outside && (place < 0 || place >= size)) weight = 0;
    taps.places.push_back(std::clamp<int64_t>(place, 0, size - 1));
    taps.weights.push_back(weight);
    sum += weight;
  }
  for (double& weight : absl::MakeSpan(taps.weights).last(taps.count)) {
    weight = sum != 0 ? weight / sum : 1 / static_cast<double>(taps.count);
  }
}

absl::StatusOr<Tensor> ResizeArgument(const Problem& problem, int input) {
  const Constant& constant = problem.input(input).constant;
  if (!constant) return Unsupported("input ", input, " is not a constant");
  return constant.Load();
}

}  // namespace

double CubicWeight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

absl::StatusOr<std::vector<ResizedAxis>> ResizedAxes(const Problem& problem) {
  const auto& params = problem.params.Get<ResizeParams>();
  const Dims& dims = problem.input().dims;
  const Dims named = ResizeAxes(params, std::ssize(dims));
  std::vector<double> scales;
  if (problem.has_input(kResizeScales) && problem.input(kResizeScales).count() > 0) {
    STROP_ASSIGN_OR_RETURN(const Tensor given, ResizeArgument(problem, kResizeScales));
    scales = given.ToDoubles();
  } else if (params.keep_aspect_ratio_policy != ResizeParams::AspectRatio::kStretch) {
    STROP_ASSIGN_OR_RETURN(const Tensor sizes, ResizeArgument(problem, kResizeSizes));
    scales.assign(named.size(), AspectKeepingScale(params, dims, named, sizes.ToInts()));
  }
  std::vector<double> roi;
  if (params.crops()) {
    STROP_ASSIGN_OR_RETURN(const Tensor given, ResizeArgument(problem, kResizeRoi));
    roi = given.ToDoubles();
  }

  std::vector<ResizedAxis> axes;
  for (size_t i = 0; i < dims.size(); ++i) axes.push_back({dims[i], problem.output().dims[i]});
  for (size_t i = 0; i < named.size(); ++i) {
    ResizedAxis& axis = axes[WrapAxis(named[i], std::ssize(dims))];
    axis.scale =
        scales.empty() ? static_cast<double>(axis.to) / static_cast<double>(axis.from) : scales[i];
    if (roi.empty()) continue;
    axis.roi_start = roi[i];
    axis.roi_end = roi[named.size() + i];
  }
  return axes;
}

ResizeTaps MakeResizeTaps(const ResizeParams& params, const ResizedAxis& axis) {
  // Up to this size, float32 resolves a coordinate to a quarter of a pixel.
  constexpr int64_t kLongestInFloat = 1 << 21;

  const Coordinates transformation = params.coordinate_transformation_mode;
  const bool nearest = params.mode == ResizeParams::Mode::kNearest || axis.is_unchanged();
  // Which neighbour is nearer can hang on the last bit, so this rounds as other runtimes do.
  const bool in_float = nearest && std::max(axis.from, axis.to) <= kLongestInFloat;
  const double shrink = params.antialias ? std::min(axis.scale, 1.0) : 1;
  const double radius = params.mode == ResizeParams::Mode::kCubic ? 2 : 1;
  const auto last = static_cast<double>(axis.from - 1);

  ResizeTaps taps{.count = nearest ? 1 : 2 * static_cast<int64_t>(std::ceil(radius / shrink))};
  for (int64_t place = 0; place < axis.to; ++place) {
    auto x = static_cast<double>(place);
    if (!axis.is_unchanged()) {
      x = in_float ? SourceCoordinate<float>(transformation, axis, place)
                   : SourceCoordinate<double>(transformation, axis, place);
    }
    taps.outside.push_back(params.crops() && !(x >= 0 && x <= last));
    if (taps.outside.back()) x = 0;
    if (nearest) {
      const double source = std::clamp(NearestPlace(params.nearest_mode, x), 0.0, last);
      taps.places.push_back(static_cast<int64_t>(source));
      taps.weights.push_back(1);
    } else {
      AppendFilterTaps(params, axis.from, x, shrink, taps);
    }
  }
  return taps;
}

}  // namespace strop
