// Pools on channels-last tensors: each tap is one vector operation over a pixel's channels.
#include <Eigen/Core>

#include <limits>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/window_taps.h"
#include "kernels/eigen/eigen.h"

namespace strop {
namespace {

using ChannelVector = Eigen::Map<Eigen::ArrayXf>;
using ConstChannelVector = Eigen::Map<const Eigen::ArrayXf>;

// Calls pool(offset in the output, start of the input image, output pixel) for every pixel.
template <typename PoolPixel>
absl::Status ForEachPooledPixel(const KernelCall& call, const Window& window,
                                const PoolPixel& pool) {
  const int64_t channels = call.input().dims[1];
  const int64_t image_size = window.Volume(&WindowAxis::input) * channels;
  const int64_t pixels = window.Volume(&WindowAxis::output);
  const auto pixel_cost =
      static_cast<int64_t>(call.problem.Operations()) / call.output().count() * channels;
  ParallelFor(call.input().dims[0] * pixels, pixel_cost / 2, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      pool(i * channels, call.In<float>() + i / pixels * image_size, i % pixels);
    }
  });
  return absl::OkStatus();
}

// As on the reference, the first maximum wins, and NaN beats every number.
template <bool kWithPlaces>
absl::Status RunEigenMaxPool(const KernelCall& call) {
  const Window window = Window::Of(call.problem);
  const int64_t channels = call.input().dims[1];
  return ForEachPooledPixel(call, window, [&](int64_t offset, const float* image, int64_t pixel) {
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
      for (int64_t c = 0; c < channels; ++c) {
        // Bitwise, so that the loop has no branch and is vectorized.
        const bool wins =
            (static_cast<int>(!(next[c] <= best[c])) & static_cast<int>(!std::isnan(best[c]))) != 0;
        if constexpr (kWithPlaces) places[c] = wins ? place : places[c];
        best[c] = wins ? next[c] : best[c];
      }
    });
    if (!empty) return;
    std::fill_n(best, channels, std::numeric_limits<float>::lowest());
    if constexpr (kWithPlaces) std::fill_n(places, channels, 0.1F);
  });
}

absl::Status RunEigenAveragePool(const KernelCall& call) {
  const Window window = Window::Of(call.problem);
  const bool count_padding = call.attrs().Flag("count_include_pad");
  const int64_t channels = call.input().dims[1];
  return ForEachPooledPixel(call, window, [&](int64_t offset, const float* image, int64_t pixel) {
    ChannelVector sums(call.Out<float>() + offset, channels);
    sums.setZero();
    ForEachTap(window, pixel, [&](int64_t, int64_t from) {
      sums += ConstChannelVector(image + from * channels, channels);
    });
    sums /= static_cast<float>(std::max<int64_t>(AverageDivisor(window, pixel, count_padding), 1));
  });
}

absl::StatusOr<double> EstimateEigenMaxPool(const Problem& problem) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no indices");
  return UsualSeconds(problem, Backend::kEigen);
}

}  // namespace

void AddEigenPoolingKernels(KernelList& kernels) {
  const auto add = [&](const char* op, auto run) -> KernelDef& {
    return kernels.emplace_back(KernelDef{.op = op,
                                          .backend = Backend::kEigen,
                                          .types = {DataType::kF32},
                                          .layouts = {.plain = false, .channels_last = true},
                                          .run = run});
  };
  add("MaxPool", RunEigenMaxPool<false>).estimate = EstimateEigenMaxPool;
  add("MaxPoolWithPlaces", RunEigenMaxPool<true>);
  add("AveragePool", RunEigenAveragePool);
}

}  // namespace strop
