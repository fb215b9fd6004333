// Softmax, layer normalization and RMS normalization of one contiguous row.
#include "kernels/microkernels/per_isa/activations.h"
#include "kernels/microkernels/per_isa/groups.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// `values`, with `filler` past the first `lanes`.
HWY_INLINE Floats Padded(Floats values, int64_t lanes, float filler) {
  return lanes == kLanes ? values
                         : hn::IfThenElse(hn::FirstN(kFloats, lanes), values, Splat(filler));
}

// The sum of term(x[i]) over a row, in every lane. The terms are also stored if kStores. Blocks
// keep the rounding error of long rows small, and let the additions of one overlap those of the
// next.
template <bool kStores = false, typename Term>
HWY_INLINE Floats SumOverRow(const float* x, intptr_t count, const Term& term,
                             float* terms = nullptr) {
  constexpr intptr_t kBlock = 32 * kGroupLanes;
  Floats total = Splat(0);
  for (intptr_t block = 0; block < count; block += kBlock) {
    const intptr_t end = Least(block + kBlock, count);
    const intptr_t rest = block + InGroups(end - block);
    Floats part = Splat(0);
    if (rest > block) {
      Group parts = GroupOf(part);
      for (intptr_t i = block; i != rest; i += kGroupLanes) {
        const Group values = Apply(term, LoadGroup(x + i));
        if constexpr (kStores) StoreGroup(values, terms + i);
        parts = Apply([](Floats a, Floats b) { return a + b; }, parts, values);
      }
      STROP_UNROLLED  // NOLINTNEXTLINE(modernize-loop-convert): GCC would not unroll that.
          for (int v = 0; v < kGroupVectors; ++v) part = part + parts.vectors[v];
    }
    ForEachVector(end - rest, [&](int64_t i, int64_t lanes) {
      const Floats values = term(LoadFirst(kFloats, x + rest + i, lanes));
      if constexpr (kStores) StoreFirst(values, terms + rest + i, lanes);
      part = part + Padded(values, lanes, 0);
    });
    total = total + part;
  }
  return hn::SumOfLanes(kFloats, total);
}

// The largest of a row, in every lane.
HWY_INLINE Floats LargestOfRow(const float* x, intptr_t count) {
  const intptr_t grouped = InGroups(count);
  Floats largest = Splat(-kInfinity);
  if (grouped > 0) {
    Group maxima = GroupOf(largest);
    for (intptr_t i = 0; i != grouped; i += kGroupLanes) {
      maxima = Apply([](Floats a, Floats b) { return hn::Max(a, b); }, maxima, LoadGroup(x + i));
    }
    STROP_UNROLLED
    for (const Floats& each : maxima.vectors) largest = hn::Max(largest, each);
  }
  ForEachVector(count - grouped, [&](int64_t i, int64_t lanes) {
    const Floats score = LoadFirst(kFloats, x + grouped + i, lanes);
    largest = hn::Max(largest, Padded(score, lanes, -kInfinity));
  });
  return hn::MaxOfLanes(kFloats, largest);
}

HWY_FLATTEN void SoftmaxOfRow(const float* x, float* y, int64_t count) {
  const Floats largest = LargestOfRow(x, count);
  const Floats total = SumOverRow</*kStores=*/true>(
      x, count, [=](Floats score) { return ExpOfNegative(score - largest); }, y);
  const Floats factor = Divide(Splat(1), total);
  const auto rescale = [=](Floats weight) { return weight * factor; };
  const int64_t grouped = InGroups(count);
  MapGroups(y, grouped, rescale, static_cast<const float*>(y));
  y += grouped;
  ForEachVector(count - grouped, [&](int64_t i, int64_t lanes) {
    StoreFirst(rescale(LoadFirst(kFloats, y + i, lanes)), y + i, lanes);
  });
}

HWY_FLATTEN void NormalizeRow(const float* x, bool centres, float epsilon, FloatRun scale,
                              FloatRun bias, float* y, int64_t count) {
  const Floats size = Splat(static_cast<float>(count));
  // The first element is subtracted before summing, which avoids cancellation where the mean is
  // much larger than the deviation.
  const Floats origin = Splat(centres ? x[0] : 0);
  Floats mean = Splat(0);
  const auto centred = [&](Floats value) { return value - origin - mean; };
  if (centres) mean = Divide(SumOverRow(x, count, centred), size);
  const Floats squares =
      SumOverRow(x, count, [&](Floats value) { return centred(value) * centred(value); });
  const Floats factor = Divide(Splat(1), SquareRoot(Divide(squares, size) + Splat(epsilon)));
  const auto normalize = [&](Floats value, Floats gain, Floats offset) {
    return hn::MulAdd(centred(value) * factor, gain, offset);
  };
  const int64_t grouped = scale.step != 0 ? InGroups(count) : 0;
  if (bias.data != nullptr && bias.step != 0) {
    MapGroups(y, grouped, normalize, x, scale.data, bias.data);
  } else {
    MapGroups(y, grouped, normalize, x, scale.data, Splat(bias.data != nullptr ? *bias.data : 0));
  }
  ForEachVector(count - grouped, [&](int64_t start, int64_t lanes) {
    const int64_t i = grouped + start;
    const Floats offset = bias.data != nullptr ? Read(bias, i, lanes) : Splat(0);
    StoreFirst(normalize(LoadFirst(kFloats, x + i, lanes), Read(scale, i, lanes), offset), y + i,
               lanes);
  });
}

}  // namespace

void AddSoftmaxAndLayerNorm(MicrokernelTable& ukernels) {
  ukernels.softmax = SoftmaxOfRow;
  ukernels.normalize = NormalizeRow;
}

}  // namespace strop::simd::STROP_SIMD_ISA
