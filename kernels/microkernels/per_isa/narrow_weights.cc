// Weights that are stored as f16 or bf16, and widened as they are loaded.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// The accumulators of all panels take half of the registers.
constexpr int kNarrowNr = kRegisters / 2 / kNarrowPanels;

template <typename Narrow>
HWY_INLINE Floats LoadWidened(const uint16_t* weights) {
  return hn::PromoteTo(kFloats, LoadAs(hn::Rebind<Narrow, FloatTag>(), weights));
}

template <typename Narrow>
void WidenWeights(const uint16_t* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(LoadWidened<Narrow>(x + i), y + i);
}

template <typename Narrow>
HWY_INLINE void SumNarrowRow(const NarrowRow& row, float* totals) {
  // Far enough to cover the latency of memory, in weights.
  constexpr int64_t kAhead = 512;
  Floats sums[kNarrowPanels * kNarrowNr];
  STROP_UNROLLED
  for (Floats& sum : sums) sum = Splat(0);
  const uint16_t* weights = row.weights;
  for (int64_t k = 0; k < row.depth; ++k, weights += kNarrowNr * kLanes) {
    const Floats factor = Splat(row.input[k]);
    STROP_UNROLLED
    for (int i = 0; i < kNarrowPanels * kNarrowNr; ++i) {
      const uint16_t* own = weights + i / kNarrowNr * row.panel_step + i % kNarrowNr * kLanes;
      if (i % kNarrowNr * kLanes % 32 == 0) __builtin_prefetch(own + kAhead);
      sums[i] = hn::MulAdd(factor, LoadWidened<Narrow>(own), sums[i]);
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kNarrowPanels * kNarrowNr; ++i) Store(sums[i], totals + i * kLanes);
}

template <typename Narrow>
void MultiplyNarrowRow(const NarrowRow& row) {
  constexpr int64_t kColumns = kNarrowPanels * kNarrowNr * kLanes;
  float totals[kColumns];
  SumNarrowRow<Narrow>(row, totals);
  const Epilogue& epilogue = row.epilogue;
  for (int64_t i = 0; i < kColumns; i += kLanes) {
    Floats sum = Load(totals + i);
    if (epilogue.bias != nullptr) sum = sum + Load(static_cast<const float*>(epilogue.bias) + i);
    if (epilogue.residual != nullptr) sum = sum + Load(epilogue.residual + 4 * i);
    Store(Clamp(sum, Splat(epilogue.floats.low), Splat(epilogue.floats.high)),
          epilogue.output + 4 * i);
  }
  if (epilogue.floats.activation.kind == ActivationKind::kNone) return;
  ActivateRows(epilogue.floats.activation, &epilogue.output, 1, kColumns);
}

}  // namespace

void AddNarrowWeights(MicrokernelTable& ukernels) {
  ukernels.bf16_weights = {kNarrowNr, MultiplyNarrowRow<hwy::bfloat16_t>,
                           WidenWeights<hwy::bfloat16_t>};
  // They have no instruction that widens f16, and are too slow to be bound by memory.
  if constexpr (HWY_TARGET != HWY_SSE4 && !HWY_ARCH_WASM) {
    ukernels.f16_weights = {kNarrowNr, MultiplyNarrowRow<hwy::float16_t>,
                            WidenWeights<hwy::float16_t>};
  }
}

}  // namespace strop::simd::STROP_SIMD_ISA
