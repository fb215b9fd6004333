// Loops that saturate the FMA units or the loads, for measuring the machine's peaks.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// More than an FMA's latency in cycles times the number of FMA units.
constexpr int kIndependentSums = 12;

float TotalOf(const Floats (&sums)[kIndependentSums]) {
  Floats total = Splat(0);
  STROP_UNROLLED
  for (const Floats& sum : sums) total = total + sum;
  return hn::GetLane(total);
}

float RepeatMultiplyAdds(float factor, int64_t vectors) {
  Floats sums[kIndependentSums];
  STROP_UNROLLED
  for (int i = 0; i < kIndependentSums; ++i) sums[i] = Splat(static_cast<float>(i));
  for (; vectors > 0; vectors -= kIndependentSums) {
    STROP_UNROLLED
    for (Floats& sum : sums) sum = hn::MulAdd(sum, Splat(factor), Splat(factor));
  }
  return TotalOf(sums);
}

float ReadThrough(const float* data, int64_t count) {
  Floats sums[kIndependentSums];
  STROP_UNROLLED
  for (Floats& sum : sums) sum = Splat(0);
  for (; count >= kIndependentSums * kLanes; count -= kIndependentSums * kLanes) {
    STROP_UNROLLED
    for (Floats& sum : sums) {
      sum = sum + Load(data);
      data += kLanes;
    }
  }
  return TotalOf(sums);
}

}  // namespace

void AddPeakProbes(MicrokernelTable& ukernels) {
  ukernels.repeat_multiply_adds = RepeatMultiplyAdds;
  ukernels.read_through = ReadThrough;
}

}  // namespace strop::simd::STROP_SIMD_ISA
