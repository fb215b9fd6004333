#include "kernels/machine_peaks.h"

#include <algorithm>
#include <chrono>

#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "schema/support/bytes.h"
#include "schema/tensor/dims.h"

namespace strop {
namespace {

// The shortest time in which every thread does the work once.
double BestSeconds(absl::FunctionRef<void(int64_t thread)> work) {
  constexpr int kTrials = 8;
  constexpr int64_t kWorthAThread = int64_t{1} << 30;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    ParallelFor(ThreadCount(), kWorthAThread, [&](Region region) { work(region.begin); });
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

}  // namespace

double MeasureOperationsPerSecond() {
  if (!simd::HasMicrokernels()) return 0;
  constexpr int64_t kVectors = 12'000'000;
  const simd::MicrokernelTable& ukernels = simd::WidestMicrokernels(HostTarget());
  return 2.0 * kVectors * ukernels.lanes * ThreadCount() /
         BestSeconds([&](int64_t) { ukernels.repeat_multiply_adds(0.5F, kVectors); });
}

double MeasureBytesPerSecond(size_t working_set_bytes) {
  if (!simd::HasMicrokernels()) return 0;
  constexpr int64_t kBytesPerTrial = 32 << 20;
  // read_through takes 12 vectors a step. This many floats are whole steps at every vector width.
  constexpr int64_t kGrain = 3072;
  const int64_t threads = ThreadCount();
  const int64_t floats =
      std::max<int64_t>(static_cast<int64_t>(working_set_bytes / sizeof(float)) / threads / kGrain,
                        1) *
      kGrain;
  const int64_t rounds = CeilDivide(kBytesPerTrial, 4 * floats);
  const std::shared_ptr<std::byte> memory = AllocateAligned(4 * floats * threads);
  auto* data = reinterpret_cast<float*>(memory.get());
  std::fill_n(data, floats * threads, 1.0F);
  const simd::MicrokernelTable& ukernels = simd::WidestMicrokernels(HostTarget());
  return static_cast<double>(4 * floats * rounds * threads) / BestSeconds([&](int64_t thread) {
           for (int64_t i = 0; i < rounds; ++i)
             ukernels.read_through(data + thread * floats, floats);
         });
}

}  // namespace strop
