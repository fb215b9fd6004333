// One row times many panels, which is bound by reading the weights. One core reads memory nearly
// half as fast again from four places at once as from one, so it takes four panels side by side.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Adds `count` products to the totals of each panel. Sums start anew each time, which keeps the
// rounding error of long rows small.
template <int kNrVectors>
HWY_INLINE void AddProducts(const float* x, int64_t count, const float* (&panels)[kGemvPanels],
                            float (&totals)[kGemvPanels][kNrVectors * kLanes]) {
  Floats sums[kGemvPanels][kNrVectors];
  STROP_UNROLLED
  for (int i = 0; i < kGemvPanels * kNrVectors; ++i)
    sums[i / kNrVectors][i % kNrVectors] = Splat(0);
  for (int64_t k = 0; k < count; ++k) {
    const Floats factor = Splat(x[k]);
    STROP_UNROLLED
    for (int i = 0; i < kGemvPanels * kNrVectors; ++i) {
      Floats& sum = sums[i / kNrVectors][i % kNrVectors];
      sum = hn::MulAdd(
          factor, Load(panels[i / kNrVectors] + (k * kNrVectors + i % kNrVectors) * kLanes), sum);
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kGemvPanels * kNrVectors; ++i) {
    float* total = totals[i / kNrVectors] + i % kNrVectors * kLanes;
    Store(Load(total) + sums[i / kNrVectors][i % kNrVectors], total);
  }
  for (const float*& panel : panels) panel += count * kNrVectors * kLanes;
}

template <int kNrVectors>
void MultiplyRowBy(const GemmBlock& block) {
  constexpr int64_t kWidth = kNrVectors * kLanes;
  constexpr int64_t kLongestSum = 512;
  const Epilogue& epilogue = block.epilogue;
  const int64_t count = block.columns / kWidth;
  const int64_t length = block.segment_k_groups;
  // Each stream goes through adjacent panels. One that has run out repeats the first stream's.
  const int64_t step = (count + kGemvPanels - 1) / kGemvPanels;
  for (int64_t first = 0; first < step; ++first) {
    const float* panels[kGemvPanels];
    for (int64_t i = 0; i < kGemvPanels; ++i) {
      const int64_t panel = first + i * step < count ? first + i * step : first;
      panels[i] = reinterpret_cast<const float*>(block.weights) +
                  panel * block.segment_count * length * kWidth;
    }
    float totals[kGemvPanels][kWidth] = {};
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      const auto* x = reinterpret_cast<const float*>(block.input + block.segments[segment]);
      for (int64_t k = 0; k < length; k += kLongestSum) {
        AddProducts<kNrVectors>(x + k, Least(kLongestSum, length - k), panels, totals);
      }
    }
    for (int64_t i = 0; i < kGemvPanels && first + i * step < count; ++i) {
      for (int64_t lane = 0; lane < kWidth; lane += kLanes) {
        const int64_t at = 4 * ((first + i * step) * kWidth + lane);
        Floats sum = Load(totals[i] + lane) + Load(static_cast<const char*>(epilogue.bias) + at);
        if (epilogue.residual != nullptr) sum = sum + Load(epilogue.residual + at);
        Store(Clamp(sum, Splat(epilogue.floats.low), Splat(epilogue.floats.high)),
              epilogue.output + at);
      }
    }
  }
  if (epilogue.floats.activation.kind == ActivationKind::kNone) return;
  ActivateRows(epilogue.floats.activation, &epilogue.output, 1, block.columns);
}

template <int kNrVectors>
void MultiplyRow(const GemmBlock& block, int64_t nr_vectors) {
  if constexpr (kNrVectors > 2) {
    if (nr_vectors < kNrVectors) return MultiplyRow<kNrVectors - 1>(block, nr_vectors);
  }
  MultiplyRowBy<kNrVectors>(block);
}

}  // namespace

void AddGemv(MicrokernelTable& ukernels) {
  ukernels.gemv_f32 = MultiplyRow<kF32Row.max_nr_vectors>;
}

}  // namespace strop::simd::STROP_SIMD_ISA
