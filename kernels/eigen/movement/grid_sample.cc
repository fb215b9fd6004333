// Bilinear GridSample of pictures, as in optical flow and deformable attention. The taps of a block
// of points are worked out once, and then serve every channel.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/movement/movement.h"
#include "schema/ops/movement/sampling.h"

namespace strop {
namespace {

constexpr int64_t kPointsAtOnce = 128;

// The two neighbours of a point along one axis. One outside the picture has a negative place.
struct GridNeighbours {
  std::array<int64_t, 2> places;
  std::array<float, 2> weights;
};

struct GridAxis {
  int64_t size;
  bool aligns_corners;
  bool repeats_border;

  // `position` runs from -1 to 1 across the axis.
  GridNeighbours At(double position) const {
    const auto length = static_cast<double>(size);
    double x =
        aligns_corners ? (position + 1) / 2 * (length - 1) : ((position + 1) * length - 1) / 2;
    if (std::isnan(x)) return {{0, -1}, {std::numeric_limits<float>::quiet_NaN(), 0}};
    x = std::clamp(x, -2.0, length);
    const int64_t first = static_cast<int64_t>(x + 2) - 2;
    const auto place = [&](int64_t i) {
      return repeats_border ? std::clamp<int64_t>(i, 0, size - 1) : i < size ? i : -1;
    };
    const double fraction = x - static_cast<double>(first);
    return {{place(first), place(first + 1)},
            {static_cast<float>(1 - fraction), static_cast<float>(fraction)}};
  }
};

struct GridPoint {
  // The taps inside the picture come first.
  int count = 0;
  std::array<int64_t, 4> offsets;
  std::array<float, 4> weights;

  float Sample(const float* plane) const {
    const auto term = [&](int i) { return weights[i] * plane[offsets[i]]; };
    if (count == 4) return term(0) + term(1) + (term(2) + term(3));
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += term(i);
    return sum;
  }
};

GridPoint PointAt(const GridAxis& rows, const GridAxis& columns, const float* position) {
  const GridNeighbours x = columns.At(position[0]);
  const GridNeighbours y = rows.At(position[1]);
  GridPoint point;
  for (int i = 0; i < 4; ++i) {
    if (y.places[i / 2] < 0 || x.places[i % 2] < 0) continue;
    point.offsets[point.count] = y.places[i / 2] * columns.size + x.places[i % 2];
    point.weights[point.count++] = y.weights[i / 2] * x.weights[i % 2];
  }
  return point;
}

absl::StatusOr<double> EstimateGridSample(const Problem& problem, const Target& target) {
  if (problem.input().rank() != 4 || problem.input(1).type != DataType::kF32) {
    return Unsupported("it takes only pictures, with a float32 grid");
  }
  const GridSampleParams::Mode mode = problem.params.Get<GridSampleParams>().mode;
  if (mode == GridSampleParams::Mode::kNearest || mode == GridSampleParams::Mode::kCubic ||
      problem.params.Get<GridSampleParams>().padding_mode ==
          GridSampleParams::Padding::kReflection) {
    return Unsupported("it is linear, and does not reflect");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

struct GridSampleJob {
  GridAxis rows;
  GridAxis columns;
  int64_t channels;
  // Of one image.
  int64_t points;
  int64_t blocks;

  void Run(const KernelCall& call, Region region) const {
    std::array<GridPoint, kPointsAtOnce> taps;
    for (int64_t block = region.begin; block < region.end; ++block) {
      const int64_t image = block / blocks;
      const int64_t first = block % blocks * kPointsAtOnce;
      const int64_t count = std::min(kPointsAtOnce, points - first);
      for (int64_t i = 0; i < count; ++i) {
        taps[i] = PointAt(rows, columns, call.In<float>(1) + 2 * (image * points + first + i));
      }
      for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
        const float* x = call.In<float>() + plane * rows.size * columns.size;
        float* y = call.Out<float>() + plane * points + first;
        for (int64_t i = 0; i < count; ++i) y[i] = taps[i].Sample(x);
      }
    }
  }
};

absl::Status BindLinearGridSample(const Problem& problem, Binder& binder) {
  const Dims& dims = problem.input().dims;
  const auto& params = problem.params.Get<GridSampleParams>();
  const bool aligns = params.align_corners;
  const bool repeats = params.padding_mode == GridSampleParams::Padding::kBorder;
  const int64_t points = problem.output().dims[2] * problem.output().dims[3];
  const GridSampleJob job{.rows = {dims[2], aligns, repeats},
                          .columns = {dims[3], aligns, repeats},
                          .channels = dims[1],
                          .points = points,
                          .blocks = CeilDivide(points, kPointsAtOnce)};
  binder.AddPhase<&GridSampleJob::Run>(binder.Keep(job), dims[0] * job.blocks,
                                       std::min(points, kPointsAtOnce) * 8 * (dims[1] + 8));
  return absl::OkStatus();
}

}  // namespace

void AddEigenGridSampleKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kGridSample,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .estimate = EstimateGridSample,
                     .bind = BindLinearGridSample});
}

}  // namespace strop
