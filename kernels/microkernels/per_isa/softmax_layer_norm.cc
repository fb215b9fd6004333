// Softmax, layer normalization and RMS normalization of one contiguous row.
#include "kernels/microkernels/per_isa/activations.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// `values`, with `filler` past the first `lanes`.
HWY_INLINE Floats Padded(Floats values, int64_t lanes, float filler) {
  return lanes == kLanes ? values
                         : hn::IfThenElse(hn::FirstN(kFloats, lanes), values, Splat(filler));
}

// The sum of term(start, lanes) over a row, in every lane. Blocks keep the rounding error of long
// rows small, and let the additions of one overlap those of the next.
template <typename Term>
HWY_INLINE Floats SumOverRow(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 32 * kLanes;
  Floats total = Splat(0);
  for (int64_t block = 0; block < count; block += kBlock) {
    Floats part = Splat(0);
    ForEachVector(Least(kBlock, count - block), [&](int64_t i, int64_t lanes) {
      part = part + Padded(term(block + i, lanes), lanes, 0);
    });
    total = total + part;
  }
  return hn::SumOfLanes(kFloats, total);
}

HWY_FLATTEN void SoftmaxOfRow(const float* x, float scale, const float* mask, float* y,
                              int64_t count) {
  Floats largest = Splat(-kInfinity);
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    Floats score = LoadFirst(kFloats, x + i, lanes) * Splat(scale);
    if (mask != nullptr) score = score + LoadFirst(kFloats, mask + i, lanes);
    StoreFirst(score, y + i, lanes);
    largest = hn::Max(largest, Padded(score, lanes, -kInfinity));
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  const Floats total = SumOverRow(count, [&](int64_t i, int64_t lanes) {
    const Floats weight = ExpOfNegative(LoadFirst(kFloats, y + i, lanes) - largest);
    StoreFirst(weight, y + i, lanes);
    return weight;
  });
  const Floats factor = Divide(Splat(1), total);
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    StoreFirst(LoadFirst(kFloats, y + i, lanes) * factor, y + i, lanes);
  });
}

HWY_FLATTEN void NormalizeRow(const float* x, bool centres, float epsilon, FloatRun scale,
                              FloatRun bias, float* y, int64_t count) {
  const Floats size = Splat(static_cast<float>(count));
  // The first element is subtracted before summing, which avoids cancellation where the mean is
  // much larger than the deviation.
  const Floats origin = Splat(centres ? x[0] : 0);
  Floats mean = Splat(0);
  const auto centred = [&](int64_t i, int64_t lanes) {
    return LoadFirst(kFloats, x + i, lanes) - origin - mean;
  };
  if (centres) mean = Divide(SumOverRow(count, centred), size);
  const Floats squares = SumOverRow(count, [&](int64_t i, int64_t lanes) {
    const Floats value = centred(i, lanes);
    return value * value;
  });
  const Floats factor = Divide(Splat(1), SquareRoot(Divide(squares, size) + Splat(epsilon)));
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    const Floats offset = bias.data != nullptr ? Read(bias, i, lanes) : Splat(0);
    StoreFirst(hn::MulAdd(centred(i, lanes) * factor, Read(scale, i, lanes), offset), y + i, lanes);
  });
}

}  // namespace

void AddSoftmaxAndLayerNorm(MicrokernelTable& ukernels) {
  ukernels.softmax = SoftmaxOfRow;
  ukernels.normalize = NormalizeRow;
}

}  // namespace strop::simd::STROP_SIMD_ISA
