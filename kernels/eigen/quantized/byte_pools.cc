// MaxPool and QuantizedAveragePool of bytes with channels last. Each tap is one loop over channels,
// which the compiler vectorizes.
#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/common/requantize.h"
#include "kernels/common/type_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/window_taps.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/pool_shape.h"
#include "schema/ops/pooling.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// The totals of so many channels lie on the stack.
constexpr int kPooledChannels = 256;

struct BytePoolJob : PoolShape {
  explicit BytePoolJob(const Problem& problem)
      : PoolShape(problem), flip(problem.input().type == DataType::kI8 ? 0x80 : 0) {}

  // Calls visit with the channels of each input pixel in the window, and returns their number.
  int ForEachInput(const KernelCall& call, int64_t task,
                   absl::FunctionRef<void(const uint8_t*)> visit) const {
    const uint8_t* image = call.In<uint8_t>() + task / pixels * image_size;
    int count = 0;
    ForEachTap(window, task % pixels, [&](int64_t /*tap*/, int64_t pixel) {
      visit(image + pixel * channels);
      ++count;
    });
    return count;
  }

  void Maximize(const KernelCall& call, Region region) const {
    for (int64_t i = region.begin; i < region.end; ++i) {
      uint8_t* y = call.Out<uint8_t>() + i * channels;
      std::memset(y, flip, channels);
      const int taps = ForEachInput(call, i, [y, count = channels, sign = flip](const uint8_t* x) {
        KeepLarger(x, sign, count, y);
      });
      // As on the reference, a window of nothing but padding gives 0.
      if (taps == 0) std::memset(y, 0, channels);
    }
  }

  void Average(const KernelCall& call, Region region) const {
    const auto& [pool, average] = call.params<QuantizedAveragePoolParams>();
    const DataType type = call.output().type;
    std::array<int32_t, kPooledChannels> totals;
    std::array<float, kPooledChannels> numbers;
    for (int64_t i = region.begin; i < region.end; ++i) {
      const auto divisor = static_cast<float>(
          std::max<int64_t>(AverageDivisor(window, i % pixels, pool.count_include_pad), 1));
      for (int64_t first = 0; first < channels; first += kPooledChannels) {
        const auto count = static_cast<int>(std::min<int64_t>(kPooledChannels, channels - first));
        std::fill_n(totals.begin(), count, 0);
        const int taps = ForEachInput(
            call, i, [&](const uint8_t* x) { AddBytes(x + first, flip, count, totals.data()); });
        const int32_t zero_points = taps * (average.input_zero_point + flip);
        for (int c = 0; c < count; ++c) {
          numbers[c] = static_cast<float>(totals[c] - zero_points) * average.multiplier / divisor;
        }
        ApplySaturation(average.output, numbers.data(), numbers.data(), count);
        ConvertRun(DataType::kF32, numbers.data(), type,
                   call.Out() + (i * channels + first) * SizeOf(type), count);
      }
    }
  }

  static void KeepLarger(const uint8_t* __restrict x, uint8_t flip, int64_t count,
                         uint8_t* __restrict y) {
    for (int64_t c = 0; c < count; ++c) y[c] = std::max<uint8_t>(x[c] ^ flip, y[c] ^ flip) ^ flip;
  }

  static void AddBytes(const uint8_t* __restrict x, uint8_t flip, int count,
                       int32_t* __restrict totals) {
    for (int c = 0; c < count; ++c) totals[c] += static_cast<uint8_t>(x[c] ^ flip);
  }

  // Flipping the sign bit of an int8 gives a uint8 that is 128 larger.
  uint8_t flip;
};

template <auto kPool>
absl::Status BindBytePool(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<BytePoolJob>(problem);
  binder.AddPhase<kPool>(job, problem.input().dims[0] * job->pixels,
                         job->window.Volume(&WindowAxis::kernel) * CeilDivide(job->channels, 4));
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateBytePool(const Problem& problem, const Target& target) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no indices");
  const int64_t taps = Window::Of(problem).Volume(&WindowAxis::kernel);
  if (taps > INT32_MAX / UINT8_MAX) return Unsupported("the window is too large");
  constexpr double kInstructionsPerTap = 30;
  const int64_t pixels = problem.output().count() / problem.output().dims[1];
  const double per_pixel =
      kInstructionsToFindTaps + kInstructionsPerTap * static_cast<double>(taps);
  return UsualSeconds(problem, Backend::kEigen, target) +
         ScalarSeconds(per_pixel * static_cast<double>(pixels), target);
}

}  // namespace

void AddEigenQuantizedPoolingKernels(KernelList& kernels) {
  KernelDef def{.op = op::kMaxPool,
                .backend = Backend::kEigen,
                .variant = "integer",
                .types = kByteTypes,
                .layouts = {.plain = false, .channels_last = true},
                .estimate = EstimateBytePool,
                .bind = BindBytePool<&BytePoolJob::Maximize>};
  kernels.push_back(def);

  def.op = op::kQuantizedAveragePool;
  def.bind = BindBytePool<&BytePoolJob::Average>;
  kernels.push_back(def);
}

}  // namespace strop
