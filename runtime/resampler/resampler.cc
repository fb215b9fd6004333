#include "runtime/resampler/resampler.h"

#include <algorithm>
#include <cmath>

namespace strop::api {

void Resampler::Taps::Compute(const AxisScaling& scaling, int64_t source_size) {
  first.clear();
  weights.clear();
  bounds.assign(1, 0);
  const double step = scaling.length / static_cast<double>(scaling.size);
  // Linear interpolation is the average over a window one old pixel wide, so one rule does both.
  const double half_window = std::max(step, 1.0) / 2;
  for (int64_t i = 0; i < scaling.size; ++i) {
    const double centre = scaling.start + (static_cast<double>(i) + 0.5) * step;
    const double low = std::max(centre - half_window, 0.0);
    const double high = std::min(centre + half_window, static_cast<double>(source_size));
    first.push_back(static_cast<int64_t>(low));
    for (int64_t pixel = first.back(); static_cast<double>(pixel) < high; ++pixel) {
      const auto edge = static_cast<double>(pixel);
      const double overlap = std::min(high, edge + 1) - std::max(low, edge);
      weights.push_back(static_cast<float>(overlap / (high - low)));
    }
    bounds.push_back(weights.size());
  }
}

void Resampler::Start(const PixelGrid& source, const AxisScaling& x, const AxisScaling& y) {
  source_ = source;
  columns_.Compute(x, source.width);
  rows_.Compute(y, source.height);
  blended_.resize(source.width * source.channels);
  row_.resize(x.size * source.channels);
}

absl::Span<const float> Resampler::Row(int64_t y) {
  // Rows are blended first: that pass sees every byte of the source, and it vectorizes.
  std::ranges::fill(blended_, 0.0F);
  float* __restrict const blended = blended_.data();
  const size_t length = blended_.size();
  size_t source_row = rows_.first[y];
  for (const float weight : rows_.Weights(y)) {
    const uint8_t* __restrict const line = source_.pixels + source_row++ * source_.stride;
    for (size_t i = 0; i < length; ++i) blended[i] += weight * static_cast<float>(line[i]);
  }

  const size_t channels = source_.channels;
  for (size_t x = 0; x < columns_.first.size(); ++x) {
    const absl::Span<const float> weights = columns_.Weights(x);
    const float* const start = blended + columns_.first[x] * channels;
    for (size_t channel = 0; channel < channels; ++channel) {
      float sum = 0;
      for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] * start[i * channels + channel];
      row_[x * channels + channel] = sum;
    }
  }
  return row_;
}

}  // namespace strop::api
