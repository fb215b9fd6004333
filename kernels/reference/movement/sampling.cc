// Operators that interpolate an image at coordinates which are data.
#include "schema/ops/movement/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/common/resize_taps.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/movement/slicing.h"

namespace strop {
namespace {

struct SampleTap {
  int64_t offset;
  double weight;
};

// The taps along one axis. Cubic interpolation has the most, four.
using SampleTaps = absl::InlinedVector<SampleTap, 4>;

double WeightedSum(const ElementReader<double>& input, int64_t base,
                   absl::Span<const SampleTaps> axes) {
  if (axes.empty()) return input[base];
  double sum = 0;
  for (const SampleTap& tap : axes.front()) {
    sum += tap.weight * WeightedSum(input, base + tap.offset, axes.subspan(1));
  }
  return sum;
}

class GridTaps {
 public:
  explicit GridTaps(const GridSampleParams& params)
      : nearest_(params.mode == GridSampleParams::Mode::kNearest),
        cubic_(params.mode == GridSampleParams::Mode::kCubic),
        aligns_corners_(params.align_corners) {
    using enum PadParams::Mode;
    if (params.padding_mode == GridSampleParams::Padding::kBorder) border_ = kEdge;
    if (params.padding_mode == GridSampleParams::Padding::kReflection)
      border_ = aligns_corners_ ? kReflect : kSymmetric;
  }

  // `position` runs from -1 to 1 across the axis.
  SampleTaps At(double position, int64_t size, int64_t stride) const {
    constexpr double kCubicA = -0.75;
    constexpr auto kFarOutside = static_cast<double>(kMaxTensorBytes);
    const auto length = static_cast<double>(size);
    double x =
        aligns_corners_ ? (position + 1) / 2 * (length - 1) : ((position + 1) * length - 1) / 2;
    if (std::isnan(x)) return {{0, x}};
    x = std::clamp(x, -kFarOutside, kFarOutside);
    // Rounded to float32 first, so that a tie in float32 is one here too.
    if (nearest_) x = std::nearbyint(static_cast<float>(x));
    const int64_t count = nearest_ ? 1 : cubic_ ? 4 : 2;
    const int64_t first = static_cast<int64_t>(std::floor(x)) - (cubic_ ? 1 : 0);
    SampleTaps taps;
    for (int64_t place = first; place < first + count; ++place) {
      const bool inside = place >= 0 && place < size;
      if (!inside && border_ == PadParams::Mode::kConstant) continue;
      const double distance = std::abs(static_cast<double>(place) - x);
      taps.push_back({(inside ? place : BorderRunAt(border_, place, size).first) * stride,
                      cubic_ ? CubicWeight(distance, kCubicA) : 1 - distance});
    }
    return taps;
  }

 private:
  bool nearest_;
  bool cubic_;
  bool aligns_corners_;
  // As the Pad that gives the same border. The constant is 0.
  PadParams::Mode border_ = PadParams::Mode::kConstant;
};

absl::Status RunGridSample(const KernelCall& call, Region region) {
  const Dims& dims = call.input().dims;
  const Dims strides = DenseStrides(dims);
  const int64_t rank = call.input().rank() - 2;
  const AroundAxis output(call.output().dims, 1);
  const GridTaps grid_taps(call.params<GridSampleParams>());
  const ElementReader<double> grid = call.Read<double>(1);
  std::array<SampleTaps, kMaxRank> taps;
  for (int64_t point = region.begin; point < region.end; ++point) {
    for (int64_t i = 0; i < rank; ++i) {
      // A point lists its coordinates from the innermost axis outwards.
      taps[i] = grid_taps.At(grid[point * rank + rank - 1 - i], dims[2 + i], strides[2 + i]);
    }
    for (int64_t channel = 0; channel < output.size; ++channel) {
      const int64_t plane = point / output.inner * output.size + channel;
      call.Write<double>().Set(
          plane * output.inner + point % output.inner,
          WeightedSum(call.Read<double>(), plane * strides[1], absl::MakeSpan(taps).first(rank)));
    }
  }
  return absl::OkStatus();
}

absl::Status BindGridSample(const Problem& problem, Binder& binder) {
  const AroundAxis output(problem.output().dims, 1);
  return BindWork(binder, RunGridSample, output.outer * output.inner,
                  output.size << (problem.input().rank() - 2));
}

// One axis of a box, which is cut into bins of `samples` evenly spaced points.
struct BoxAxis {
  double start = 0;
  double bin_size = 0;
  int64_t samples = 0;
  int64_t size = 0;
  int64_t stride = 0;

  // A point more than a pixel outside the image counts as zero.
  SampleTaps Taps(int64_t bin, int64_t sample) const {
    const double within = (static_cast<double>(sample) + 0.5) / static_cast<double>(samples);
    double x = start + (static_cast<double>(bin) + within) * bin_size;
    if (x < -1 || x > static_cast<double>(size)) return {{0, 0}};
    x = std::clamp(x, 0.0, static_cast<double>(size - 1));
    const auto low = static_cast<int64_t>(x);
    const double fraction = x - std::floor(x);
    return {{low * stride, 1 - fraction}, {std::min(low + 1, size - 1) * stride, fraction}};
  }
};

// `axis` is 2 for the height and 3 for the width; a box is left, top, right, bottom.
absl::StatusOr<BoxAxis> AxisOfBox(const KernelCall& call, int64_t box, int axis) {
  const auto& params = call.params<RoiAlignParams>();
  const bool half_pixel =
      params.coordinate_transformation_mode == RoiAlignParams::Coordinates::kHalfPixel;
  // In float32, as other runtimes count the samples.
  const auto corner = [&](int index) {
    return static_cast<float>(call.Read<double>(1)[box * 4 + index]) * params.spatial_scale -
           (half_pixel ? 0.5F : 0);
  };
  const float start = corner(3 - axis);
  const float length = corner(5 - axis) - start;
  if (!std::isfinite(length)) return Invalid("box ", box, " is not finite");
  const float bin_size =
      (half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(call.output().dims[axis]);
  const int64_t ratio = params.sampling_ratio;
  const double samples = ratio > 0 ? static_cast<double>(ratio) : std::ceil(bin_size);

  // A box far larger than the image would otherwise take hours.
  constexpr int64_t kSpareSamples = 256;
  const int64_t size = call.input().dims[axis];
  if (samples > static_cast<double>(2 * size + kSpareSamples)) {
    return Invalid("box ", box, " calls for ", samples, " samples per bin on an axis of ", size);
  }
  return BoxAxis{start, bin_size, static_cast<int64_t>(std::max(samples, 0.0)), size,
                 axis == 2 ? call.input().dims[3] : 1};
}

// ONNX takes the maximum over the weighted neighbours of all points, not over their sums.
double PoolBin(const ElementReader<double>& input, int64_t base, const BoxAxis& rows, int64_t row,
               const BoxAxis& columns, int64_t column, bool maximum) {
  const int64_t count = rows.samples * columns.samples;
  if (count == 0) return 0;
  double result = maximum ? -std::numeric_limits<double>::infinity() : 0;
  for (int64_t i = 0; i < count; ++i) {
    const SampleTaps across = columns.Taps(column, i % columns.samples);
    for (const SampleTap& y : rows.Taps(row, i / columns.samples)) {
      for (const SampleTap& x : across) {
        const double part = y.weight * x.weight * input[base + y.offset + x.offset];
        result = maximum ? std::max(result, part) : result + part;
      }
    }
  }
  return maximum ? result : result / static_cast<double>(count);
}

absl::Status CheckBoxes(const KernelCall& call, Region /*whole*/) {
  const int64_t images = call.input().dims[0];
  for (int64_t box = 0; box < call.output().dims[0]; ++box) {
    const int64_t image = call.Read<int64_t>(2)[box];
    if (image < 0 || image >= images) {
      return Invalid("the batch index ", image, " is out of range for a batch of ", images);
    }
    for (const int axis : {2, 3}) STROP_RETURN_IF_ERROR(AxisOfBox(call, box, axis).status());
  }
  return absl::OkStatus();
}

absl::Status RunRoiAlign(const KernelCall& call, Region region) {
  const AroundAxis images(call.input().dims, 1);
  const AroundAxis output(call.output().dims, 1);
  const int64_t per_box = output.size * output.inner;
  const int64_t width = call.output().dims[3];
  const bool maximum = call.params<RoiAlignParams>().mode == RoiAlignParams::Mode::kMax;
  for (int64_t i = region.begin; i < region.end;) {
    const int64_t box = i / per_box;
    const int64_t image = call.Read<int64_t>(2)[box];
    STROP_ASSIGN_OR_RETURN(const BoxAxis rows, AxisOfBox(call, box, 2));
    STROP_ASSIGN_OR_RETURN(const BoxAxis columns, AxisOfBox(call, box, 3));
    for (const int64_t end = std::min(region.end, (box + 1) * per_box); i < end; ++i) {
      const int64_t base =
          (image * images.size + i / output.inner - box * output.size) * images.inner;
      const int64_t bin = i % output.inner;
      call.Write<double>().Set(
          i, PoolBin(call.Read<double>(), base, rows, bin / width, columns, bin % width, maximum));
    }
  }
  return absl::OkStatus();
}

absl::Status BindRoiAlign(const Problem& problem, Binder& binder) {
  // Four taps for each of the usual 2x2 samples. The true number may depend on the boxes.
  constexpr int64_t kBinCost = 16;
  binder.AddPhase<CheckBoxes>(1, 0);
  return BindWork(binder, RunRoiAlign, problem.output().count(), kBinCost);
}

}  // namespace

void AddReferenceSamplingKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGridSample, .bind = BindGridSample});
  kernels.push_back({.op = op::kRoiAlign, .bind = BindRoiAlign});
}

}  // namespace strop
