#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace strop::api {

// Rows of interleaved bytes.
struct PixelGrid {
  const uint8_t* pixels = nullptr;
  int64_t width = 0;
  int64_t height = 0;
  size_t stride = 0;
  int channels = 0;
};

// Along one axis, the stretch of the source from `start` to `start + length` becomes `size` pixels.
struct AxisScaling {
  double start = 0;
  double length = 0;
  int64_t size = 0;
};

// Resizes a picture row by row. An axis that grows is interpolated linearly between pixel centres;
// one that shrinks is averaged over the area that each new pixel covers, so that no detail aliases.
// It keeps its memory from one picture to the next.
class Resampler {
 public:
  void Start(const PixelGrid& source, const AxisScaling& x, const AxisScaling& y);
  // Interleaved like the source, and valid until the next call.
  absl::Span<const float> Row(int64_t y);

 private:
  // New pixel i is the sum of old pixels from first[i] on, times Weights(i).
  struct Taps {
    void Compute(const AxisScaling& scaling, int64_t source_size);
    absl::Span<const float> Weights(size_t i) const {
      return {weights.data() + bounds[i], bounds[i + 1] - bounds[i]};
    }

    std::vector<int64_t> first;
    std::vector<size_t> bounds;
    std::vector<float> weights;
  };

  PixelGrid source_;
  Taps columns_;
  Taps rows_;
  std::vector<float> blended_;
  std::vector<float> row_;
};

}  // namespace strop::api
