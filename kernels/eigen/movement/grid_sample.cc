// GridSample of pictures, as in optical flow, dewarping and deformable attention. The taps of a
// block of points are worked out once, and then serve every channel.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/common/float4.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/movement/movement.h"
#include "schema/ops/movement/sampling.h"

namespace strop {
namespace {

constexpr int64_t kPointsAtOnce = 128;

// The neighbours of a point along one axis: 1, 2 or 4 of them.
template <int kTaps>
struct GridNeighbours {
  // Negative for one that counts as zero.
  std::array<int32_t, kTaps> places;
  std::array<float, kTaps> weights;
  // Whether they are all inside the picture, and so side by side.
  bool is_inside;
};

// For the neighbours of a point that is `fraction` past a pixel.
template <int kTaps>
std::array<float, kTaps> GridWeights(double fraction) {
  const auto before = static_cast<float>(fraction);
  const auto after = static_cast<float>(1 - fraction);
  if constexpr (kTaps == 1) {
    return {1};
  } else if constexpr (kTaps == 2) {
    return {after, before};
  } else {
    // Keys' kernel, in factors, so that no weight loses its bits where it is small.
    constexpr float kA = -0.75F;
    const auto inner = [](float near, float far) {
      return far * (1 + near - (kA + 2) * near * near);
    };
    return {kA * before * after * after, inner(before, after), inner(after, before),
            kA * after * before * before};
  }
}

struct GridAxis {
  int64_t size;
  bool aligns_corners;
  GridSampleParams::Padding padding;

  [[gnu::noinline]] int32_t PlaceOf(int64_t place) const {
    if (place >= 0 && place < size) return static_cast<int32_t>(place);
    if (padding == GridSampleParams::Padding::kZeros) return -1;
    if (padding == GridSampleParams::Padding::kBorder || size == 1) {
      return static_cast<int32_t>(place < 0 ? 0 : size - 1);
    }
    // The mirror goes through the outermost pixel if the corners are aligned, and else beside it.
    const int64_t period = aligns_corners ? 2 * size - 2 : 2 * size;
    const int64_t phase = place - FloorDivide(place, period) * period;
    return static_cast<int32_t>(phase < size ? phase : period - phase - (aligns_corners ? 0 : 1));
  }

  // `position` runs from -1 to 1 across the axis.
  template <int kTaps>
  GridNeighbours<kTaps> At(double position) const {
    constexpr auto kFarOutside = static_cast<double>(kMaxTensorBytes);
    const auto length = static_cast<double>(size);
    double x =
        aligns_corners ? (position + 1) / 2 * (length - 1) : ((position + 1) * length - 1) / 2;
    GridNeighbours<kTaps> taps;
    if (std::isnan(x)) {
      taps = {.weights = {std::numeric_limits<float>::quiet_NaN()}};
      std::fill(taps.places.begin() + 1, taps.places.end(), -1);
      return taps;
    }
    x = std::clamp(x, -kFarOutside, kFarOutside);
    // Rounded to float32 first, so that a tie in float32 is one here too.
    if constexpr (kTaps == 1) x = std::rint(static_cast<float>(x));
    auto pixel = static_cast<int64_t>(x);
    pixel -= static_cast<double>(pixel) > x ? 1 : 0;
    taps.weights = GridWeights<kTaps>(x - static_cast<double>(pixel));
    const int64_t first = pixel - (kTaps - 1) / 2;
    taps.is_inside = first >= 0 && first + kTaps <= size;
    for (int i = 0; i < kTaps; ++i) {
      taps.places[i] = taps.is_inside ? static_cast<int32_t>(first + i) : PlaceOf(first + i);
    }
    return taps;
  }
};

template <int kTaps>
struct GridPoint {
  bool is_inside() const { return corner >= 0; }

  float Sample(const float* plane, int64_t width) const {
    float sum = 0;
    for (int i = 0; i < kTaps; ++i) {
      if (y.places[i] < 0) continue;
      float line = 0;
      for (int j = 0; j < kTaps; ++j) {
        if (x.places[j] >= 0) line += x.weights[j] * plane[y.places[i] * width + x.places[j]];
      }
      sum += y.weights[i] * line;
    }
    return sum;
  }

  // For a point inside: four numbers whose sum is the sample.
  Float4 Terms(const float* plane, int64_t width) const {
    const float* top = plane + corner;
    if constexpr (kTaps == 2) {
      const Float4 pixels = Float4::Vector{top[0], top[1], top[width], top[width + 1]};
      return pixels * products;
    } else {
      const auto line = [&](int i) { return Float4::Load(top + i * width) * y.weights[i]; };
      return (line(0) + line(1) + (line(2) + line(3))) * Float4::Load(x.weights.data());
    }
  }

  GridNeighbours<kTaps> y;
  GridNeighbours<kTaps> x;
  // The offset of the first tap, or -1 unless all are inside.
  int64_t corner;
  // Of the weights, for a linear sample.
  Float4::Vector products;
};

// Lane i is the sum of the lanes of argument i.
Float4 SumsOfLanes(Float4 a, Float4 b, Float4 c, Float4 d) {
  const auto pairs = [](Float4 p, Float4 q) {
    return Float4(__builtin_shufflevector(p.lanes, q.lanes, 0, 2, 4, 6)) +
           Float4(__builtin_shufflevector(p.lanes, q.lanes, 1, 3, 5, 7));
  };
  return pairs(pairs(a, b), pairs(c, d));
}

template <int kTaps>
void SamplePlane(const GridPoint<kTaps>* points, int64_t count, const float* plane, int64_t width,
                 float* y) {
  for (int64_t i = 0; i < count;) {
    const GridPoint<kTaps>* at = points + i;
    if constexpr (kTaps == 1) {
      y[i++] = at->is_inside() ? plane[at->corner] : at->Sample(plane, width);
    } else if (i + 4 <= count && (at[0].corner | at[1].corner | at[2].corner | at[3].corner) >= 0) {
      SumsOfLanes(at[0].Terms(plane, width), at[1].Terms(plane, width), at[2].Terms(plane, width),
                  at[3].Terms(plane, width))
          .Store(y + i);
      i += 4;
    } else {
      y[i++] = at->Sample(plane, width);
    }
  }
}

absl::StatusOr<double> EstimateGridSample(const Problem& problem, const Target& target) {
  const Operand& input = problem.input();
  if (input.rank() != 4 || problem.input(1).type != DataType::kF32) {
    return Unsupported("it takes only pictures, with a float32 grid");
  }
  if (std::max(input.dims[2], input.dims[3]) > std::numeric_limits<int32_t>::max()) {
    return Unsupported("an axis is too long");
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

  template <int kTaps>
  void Run(const KernelCall& call, Region region) const {
    std::array<GridPoint<kTaps>, kPointsAtOnce> taps;
    for (int64_t block = region.begin; block < region.end; ++block) {
      const int64_t image = block / blocks;
      const int64_t first = block % blocks * kPointsAtOnce;
      const int64_t count = std::min(kPointsAtOnce, points - first);
      const float* position = call.In<float>(1) + 2 * (image * points + first);
      for (int64_t i = 0; i < count; ++i, position += 2) {
        const GridNeighbours<kTaps>& x = taps[i].x = columns.At<kTaps>(position[0]);
        const GridNeighbours<kTaps>& y = taps[i].y = rows.At<kTaps>(position[1]);
        taps[i].corner = x.is_inside && y.is_inside ? y.places[0] * columns.size + x.places[0] : -1;
        if constexpr (kTaps == 2) {
          taps[i].products =
              Float4::Vector{y.weights[0] * x.weights[0], y.weights[0] * x.weights[1],
                             y.weights[1] * x.weights[0], y.weights[1] * x.weights[1]};
        }
      }
      for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
        SamplePlane(taps.data(), count, call.In<float>() + plane * rows.size * columns.size,
                    columns.size, call.Out<float>() + plane * points + first);
      }
    }
  }
};

absl::Status BindPictureGridSample(const Problem& problem, Binder& binder) {
  const Dims& dims = problem.input().dims;
  const auto& params = problem.params.Get<GridSampleParams>();
  const int64_t points = problem.output().dims[2] * problem.output().dims[3];
  const GridSampleJob* job =
      binder.Keep(GridSampleJob{.rows = {dims[2], params.align_corners, params.padding_mode},
                                .columns = {dims[3], params.align_corners, params.padding_mode},
                                .channels = dims[1],
                                .points = points,
                                .blocks = CeilDivide(points, kPointsAtOnce)});
  const int64_t tasks = dims[0] * job->blocks;
  const int64_t cost = std::min(points, kPointsAtOnce) * 8 * (dims[1] + 8);
  switch (params.mode) {
    case GridSampleParams::Mode::kNearest:
      binder.AddPhase<&GridSampleJob::Run<1>>(job, tasks, cost / 2);
      break;
    case GridSampleParams::Mode::kLinear:
      binder.AddPhase<&GridSampleJob::Run<2>>(job, tasks, cost);
      break;
    case GridSampleParams::Mode::kCubic:
      binder.AddPhase<&GridSampleJob::Run<4>>(job, tasks, 2 * cost);
      break;
  }
  return absl::OkStatus();
}

}  // namespace

void AddEigenGridSampleKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kGridSample,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .estimate = EstimateGridSample,
                     .bind = BindPictureGridSample});
}

}  // namespace strop
