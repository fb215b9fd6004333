// Linear interpolation for Resize, and the last step of batch, instance and group normalization.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

HWY_FLATTEN void StandardizeMatrix(const float* x, const Standardization& given, float* y,
                                   int64_t rows, int64_t columns) {
  const Standardization numbers = given;
  for (int64_t row = 0; row < rows; ++row, x += columns, y += columns) {
    const auto map = [&](const auto& number) {
      ForEachVector(columns, [&](int64_t i, int64_t lanes) {
        const Floats centred = LoadFirst(kFloats, x + i, lanes) - number(numbers.means, i, lanes);
        StoreFirst(hn::MulAdd(centred, number(numbers.factors, i, lanes),
                              number(numbers.biases, i, lanes)),
                   y + i, lanes);
      });
    };
    if (numbers.by_row) {
      map([&](const float* list, int64_t, int64_t) { return Splat(list[row]); });
    } else {
      map([](const float* list, int64_t i, int64_t lanes) {
        return LoadFirst(kFloats, list + i, lanes);
      });
    }
  }
}

// Needs a vector of channels. The last vector overlaps the one before.
template <typename Tag>
void BlendPixelsBy(Tag tag, const float* x, int64_t channels, const BlendTaps* taps, int64_t count,
                   float* y) {
  constexpr int64_t kWidth = hn::MaxLanes(Tag());
  for (; count > 0; --count, ++taps, y += channels) {
    const float* first = x + taps->first * channels;
    const float* second = x + taps->second * channels;
    const auto first_weight = hn::Set(tag, taps->first_weight);
    const auto second_weight = hn::Set(tag, taps->second_weight);
    const auto blend = [&](int64_t i) {
      Store(
          hn::MulAdd(LoadAs(tag, first + i), first_weight, LoadAs(tag, second + i) * second_weight),
          y + i);
    };
    for (int64_t i = 0; i + kWidth < channels; i += kWidth) blend(i);
    blend(channels - kWidth);
  }
}

template <int64_t kWidth>
HWY_FLATTEN void BlendPixels(const float* x, int64_t channels, const BlendTaps* taps, int64_t count,
                             float* y) {
  if constexpr (kWidth > 1) {
    if (channels < kWidth) return BlendPixels<kWidth / 2>(x, channels, taps, count, y);
  }
  BlendPixelsBy(hn::CappedTag<float, kWidth>(), x, channels, taps, count, y);
}

}  // namespace

void AddResizeAndNorm(MicrokernelTable& ukernels) {
  ukernels.standardize = StandardizeMatrix;
  ukernels.blend_pixels = BlendPixels<kLanes>;
}

}  // namespace strop::simd::STROP_SIMD_ISA
