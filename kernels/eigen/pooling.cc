// Pools on channels-last tensors: each tap is one vector operation over a pixel's channels.
#include "schema/ops/pooling.h"

#include <Eigen/Core>

#include <algorithm>
#include <limits>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/window_taps.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/math/lanes.h"
#include "kernels/eigen/pool_shape.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

using lanes::Lanes;
using ChannelVector = Eigen::Map<Eigen::ArrayXf>;
using ConstChannelVector = Eigen::Map<const Eigen::ArrayXf>;

struct EigenPoolJob : PoolShape {
  explicit EigenPoolJob(const Problem& problem)
      : PoolShape(problem),
        counts_padding(problem.Is(op::kAveragePool) &&
                       problem.params.Get<AveragePoolParams>().count_include_pad) {}

  // Calls pool(offset in the output, start of the input image, output pixel) for each.
  template <typename PoolPixel>
  void ForEachPixel(const KernelCall& call, Region region, const PoolPixel& pool) const {
    for (int64_t i = region.begin; i < region.end; ++i) {
      pool(i * channels, call.In<float>() + i / pixels * image_size, i % pixels);
    }
  }

  bool counts_padding;
};

template <auto kPool>
absl::Status BindEigenPool(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<EigenPoolJob>(problem);
  const int64_t pixel_cost =
      static_cast<int64_t>(problem.Operations()) / problem.output().count() * job->channels;
  binder.AddPhase<kPool>(job, problem.input().dims[0] * job->pixels, pixel_cost / 2);
  return absl::OkStatus();
}

[[gnu::always_inline]] inline Lanes LoadUpTo(const float* x, int64_t count) {
  return count >= lanes::kWidth ? Lanes::Load(x) : Lanes::LoadFirst(x, count);
}

[[gnu::always_inline]] inline void StoreUpTo(Lanes values, float* y, int64_t count) {
  return count >= lanes::kWidth ? values.Store(y) : values.StoreFirst(y, count);
}

// a > b, or either is NaN.
lanes::Mask NotAtMost(Lanes a, Lanes b) {
  return {lanes::packets::pcmp_lt_or_nan(b.packet, a.packet)};
}

// As on the reference, the first maximum wins, and NaN beats every number.
template <bool kWithPlaces>
void RunEigenMaxPool(const EigenPoolJob& job, const KernelCall& call, Region region) {
  const Window& window = job.window;
  const int64_t channels = job.channels;
  job.ForEachPixel(call, region, [&](int64_t offset, const float* image, int64_t pixel) {
    float* __restrict best = call.Out<float>() + offset;
    float* __restrict places = kWithPlaces ? call.Out<float>(1) + offset : nullptr;
    bool empty = true;
    ForEachTap(window, pixel, [&](int64_t tap, int64_t from) {
      const float* __restrict next = image + from * channels;
      const auto place = static_cast<float>(static_cast<double>(tap) + 0.1);
      if (std::exchange(empty, false)) {
        std::copy_n(next, channels, best);
        if constexpr (kWithPlaces) std::fill_n(places, channels, place);
        return;
      }
      for (int64_t c = 0; c < channels; c += lanes::kWidth) {
        const int64_t count = channels - c;
        const Lanes x = LoadUpTo(next + c, count);
        const Lanes held = LoadUpTo(best + c, count);
        const lanes::Mask wins = Equal(held, held) & NotAtMost(x, held);
        StoreUpTo(Select(wins, x, held), best + c, count);
        if constexpr (kWithPlaces) {
          StoreUpTo(Select(wins, place, LoadUpTo(places + c, count)), places + c, count);
        }
      }
    });
    if (!empty) return;
    std::fill_n(best, channels, std::numeric_limits<float>::lowest());
    if constexpr (kWithPlaces) std::fill_n(places, channels, 0.1F);
  });
}

void RunEigenAveragePool(const EigenPoolJob& job, const KernelCall& call, Region region) {
  const Window& window = job.window;
  const int64_t channels = job.channels;
  job.ForEachPixel(call, region, [&](int64_t offset, const float* image, int64_t pixel) {
    ChannelVector sums(call.Out<float>() + offset, channels);
    sums.setZero();
    ForEachTap(window, pixel, [&](int64_t, int64_t from) {
      sums += ConstChannelVector(image + from * channels, channels);
    });
    sums /=
        static_cast<float>(std::max<int64_t>(AverageDivisor(window, pixel, job.counts_padding), 1));
  });
}

absl::StatusOr<double> EstimateEigenPool(const Problem& problem, const Target& target) {
  if (problem.outputs.size() > 1 && problem.output(1).type == DataType::kI64) {
    return Unsupported("it gives no indices");
  }
  const int64_t pixels = problem.output().count() / problem.output().dims[1];
  return UsualSeconds(problem, Backend::kEigen, target) +
         ScalarSeconds(kInstructionsToFindTaps * static_cast<double>(pixels), target);
}

absl::Status CheckPlaces(const KernelCall& call, Region /*whole*/) {
  const Dims& kernel = call.params<UnpoolToPlacesParams>().kernel_shape;
  const auto* places = call.In<float>(1);
  const int64_t count = call.input(1).count();
  const auto taps = static_cast<float>(kernel[0] * kernel[1]);
  int outside = 0;
  for (int64_t i = 0; i < count; ++i) {
    outside |= static_cast<int>(!(places[i] > -1)) | static_cast<int>(!(places[i] < taps));
  }
  if (outside == 0) return absl::OkStatus();
  const float* bad =
      std::find_if(places, places + count, [&](float p) { return !(p > -1 && p < taps); });
  return Invalid("the place ", *bad, " is outside a window of ", ToString(kernel));
}

// Unpooling with windows that do not overlap: each output pixel is one tap of one input pixel's
// window. It takes that pixel's value in the channels whose index names the tap, and is zero in the
// others.
void RunEigenUnpool(const KernelCall& call, Region region) {
  const Dims& kernel = call.params<UnpoolToPlacesParams>().kernel_shape;
  const Dims& dims = call.input().dims;
  const int64_t channels = dims[1];
  const int64_t line = dims[3] * channels;
  for (int64_t row = region.begin; row < region.end; ++row) {
    const int64_t start = row / kernel[0] * line;
    const int64_t first_tap = row % kernel[0] * kernel[1];
    float* y = call.Out<float>() + row * line * kernel[1];
    for (int64_t at = start; at < start + line; at += channels) {
      for (int64_t tap = first_tap; tap < first_tap + kernel[1]; ++tap, y += channels) {
        // The indices are floats and are truncated, so those above -1 count as 0.
        const auto pick = [from = Lanes(tap == 0 ? -1 : tap), end = Lanes(tap + 1)](Lanes x,
                                                                                    Lanes place) {
          return Select(place < from, 0, Select(place < end, x, 0));
        };
        lanes::Map(y, channels, pick, call.In<float>() + at, call.In<float>(1) + at);
      }
    }
  }
}

absl::Status BindEigenUnpool(const Problem& problem, Binder& binder) {
  const Dims& kernel = problem.params.Get<UnpoolToPlacesParams>().kernel_shape;
  const Dims& dims = problem.input().dims;
  binder.AddPhase<CheckPlaces>(1, 0);
  binder.AddPhase<RunEigenUnpool>(dims[0] * dims[2] * kernel[0], dims[3] * dims[1] * kernel[1]);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateEigenUnpool(const Problem& problem, const Target& target) {
  if (problem.params.Get<UnpoolToPlacesParams>().strides !=
      problem.params.Get<UnpoolToPlacesParams>().kernel_shape) {
    return Unsupported("the windows overlap");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

}  // namespace

void AddEigenPoolingKernels(KernelList& kernels) {
  const auto add = [&](OpId op, decltype(KernelDef::bind) bind) -> KernelDef& {
    return kernels.emplace_back(KernelDef{.op = op,
                                          .backend = Backend::kEigen,
                                          .types = {DataType::kF32},
                                          .layouts = {.plain = false, .channels_last = true},
                                          .estimate = EstimateEigenPool,
                                          .bind = bind});
  };
  add(op::kMaxPool, BindEigenPool<RunEigenMaxPool<false>>);
  add(op::kMaxPoolWithPlaces, BindEigenPool<RunEigenMaxPool<true>>);
  add(op::kAveragePool, BindEigenPool<RunEigenAveragePool>);
  add(op::kMaxUnpoolToPlaces, BindEigenUnpool).estimate = EstimateEigenUnpool;
}

}  // namespace strop
