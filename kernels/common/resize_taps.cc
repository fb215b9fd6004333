#include "kernels/common/resize_taps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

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

// Whether enlarging by a whole factor just repeats each element.
bool RepeatsElements(const ResizeParams& params) {
  switch (params.coordinate_transformation_mode) {
    case Coordinates::kAsymmetric:
    case Coordinates::kTfHalfPixelForNn:
      return params.nearest_mode == Rounding::kFloor;
    case Coordinates::kHalfPixel:
    case Coordinates::kHalfPixelSymmetric:
    case Coordinates::kPytorchHalfPixel:
      return params.nearest_mode == Rounding::kRoundPreferFloor ||
             params.nearest_mode == Rounding::kRoundPreferCeil;
    default:
      return false;
  }
}

}  // namespace

double CubicWeight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

absl::StatusOr<ResizedAxisList> ResizedAxes(const Problem& problem) {
  const auto& params = problem.params.Get<ResizeParams>();
  const bool has_scales =
      problem.has_input(kResizeScales) && problem.input(kResizeScales).count() > 0;
  const bool keeps_aspect =
      !has_scales && params.keep_aspect_ratio_policy != ResizeParams::AspectRatio::kStretch;
  for (const auto& [input, is_read] : {std::pair{kResizeScales, has_scales},
                                       {kResizeSizes, keeps_aspect},
                                       {kResizeRoi, params.crops()}}) {
    if (is_read && problem.input(input).known == nullptr && !problem.input(input).is_empty()) {
      return Unsupported("input ", input, " is not known before the run");
    }
  }
  const Dims& dims = problem.input().dims;
  const Dims named = ResizeAxes(params, std::ssize(dims));
  const float common_scale =
      keeps_aspect
          ? AspectKeepingScale(params, dims, named, problem.input(kResizeSizes).KnownInts())
          : 0;

  ResizedAxisList axes;
  for (size_t i = 0; i < dims.size(); ++i) axes.push_back({dims[i], problem.output().dims[i]});
  if (const auto* band = problem.params.Find<ResizeBand>(); band != nullptr && band->axis >= 0) {
    axes[band->axis].band = band->place;
  }
  for (int64_t i = 0; i < std::ssize(named); ++i) {
    ResizedAxis& axis = axes[WrapAxis(named[i], std::ssize(dims))];
    if (has_scales) {
      axis.scale = problem.input(kResizeScales).ReadKnown<double>()[i];
    } else if (axis.band) {
      axis.scale =
          static_cast<double>(axis.band->whole_to) / static_cast<double>(axis.band->whole_from);
    } else {
      axis.scale = keeps_aspect ? common_scale
                                : static_cast<double>(axis.to) / static_cast<double>(axis.from);
    }
    if (!params.crops() || problem.input(kResizeRoi).is_empty()) continue;
    const ElementReader<double> roi = problem.input(kResizeRoi).ReadKnown<double>();
    axis.roi_start = roi[i];
    axis.roi_end = roi[std::ssize(named) + i];
  }
  return axes;
}

ResizeTaps::ResizeTaps(const ResizeParams& params, const ResizedAxis& axis)
    : params_(&params),
      axis_(axis),
      place_(axis.band.value_or(PlaceInAxis{axis.from, axis.to})),
      size_(axis.to) {
  axis_.from = place_.whole_from;
  axis_.to = place_.whole_to;
  // Up to this size, no rounding of a coordinate gets in the way of a plain repetition.
  constexpr int64_t kLongestRepeated = 1 << 16;
  if (axis.is_unchanged()) {
    repeats_ = 1;
  } else if (params.mode != ResizeParams::Mode::kNearest) {
    const double radius = params.mode == ResizeParams::Mode::kCubic ? 2 : 1;
    if (params.antialias) shrink_ = std::min(axis.scale, 1.0);
    count_ = 2 * static_cast<int64_t>(std::ceil(radius / shrink_));
  } else if (!axis.band && RepeatsElements(params) && axis.to <= kLongestRepeated &&
             axis.from > 0) {
    const int64_t factor = axis.to / axis.from;
    if (factor * axis.from == axis.to && static_cast<double>(factor) == axis.scale) {
      repeats_ = factor;
    }
  }
}

double ResizeTaps::CoordinateAt(int64_t index) const {
  // Up to this size, float32 resolves a coordinate to a quarter of a pixel.
  constexpr int64_t kLongestInFloat = 1 << 21;
  if (axis_.is_unchanged()) return static_cast<double>(index);
  index += place_.first_to;
  const Coordinates mode = params_->coordinate_transformation_mode;
  // Which neighbour is nearer can hang on the last bit, so this rounds as other runtimes do.
  const bool in_float = count_ == 1 && std::max(axis_.from, axis_.to) <= kLongestInFloat;
  return in_float ? SourceCoordinate<float>(mode, axis_, index)
                  : SourceCoordinate<double>(mode, axis_, index);
}

bool ResizeTaps::IsOutside(int64_t index) const {
  if (!params_->crops()) return false;
  const double x = CoordinateAt(index);
  return !(x >= 0 && x <= static_cast<double>(axis_.from - 1));
}

double ResizeTaps::InsideCoordinateAt(int64_t index) const {
  return IsOutside(index) ? 0 : CoordinateAt(index);
}

int64_t ResizeTaps::NearestAt(int64_t index) const {
  if (repeats_ != 0) return index / repeats_;
  const double place = NearestPlace(params_->nearest_mode, InsideCoordinateAt(index));
  return static_cast<int64_t>(std::clamp(place, 0.0, static_cast<double>(axis_.from - 1))) -
         place_.first_from;
}

void ResizeTaps::FillNearest(int32_t* places) const {
  if (repeats_ == 0) {
    for (int64_t i = 0; i < size_; ++i) places[i] = static_cast<int32_t>(NearestAt(i));
    return;
  }
  for (int64_t first = 0; first < repeats_; ++first) {
    for (int32_t place = 0; place < axis_.from; ++place) places[place * repeats_ + first] = place;
  }
}

void ResizeTaps::At(int64_t index, int64_t* places, double* weights) const {
  if (count_ == 1) {
    *places = NearestAt(index);
    *weights = 1;
    return;
  }
  const bool cubic = params_->mode == ResizeParams::Mode::kCubic;
  const double x = InsideCoordinateAt(index);
  const int64_t first = static_cast<int64_t>(std::floor(x)) + 1 - count_ / 2;
  double sum = 0;
  for (int64_t t = 0; t < count_; ++t) {
    const int64_t place = first + t;
    const double distance = std::abs(static_cast<double>(place) - x) * shrink_;
    double weight =
        cubic ? CubicWeight(distance, params_->cubic_coeff_a) : std::max(1 - distance, 0.0);
    if (params_->exclude_outside && (place < 0 || place >= axis_.from)) weight = 0;
    places[t] = std::clamp<int64_t>(place, 0, axis_.from - 1) - place_.first_from;
    weights[t] = weight;
    sum += weight;
  }
  if (sum == 1) return;
  for (double& weight : absl::MakeSpan(weights, count_)) {
    weight = sum != 0 ? weight / sum : 1 / static_cast<double>(count_);
  }
}

ResizeTaps::Pair ResizeTaps::PairAt(int64_t index) const {
  std::array<int64_t, 2> places{};
  std::array<double, 2> weights{};
  At(index, places.data(), weights.data());
  return {places[0], places[count_ - 1], weights[0], weights[count_ - 1]};
}

}  // namespace strop
