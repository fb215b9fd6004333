#include "kernels/common/requantize.h"

namespace strop {

void ApplySaturation(const Saturation& saturation, const float* scaled, float* y, int64_t count) {
  MapFloat4(y, count, SaturatingTo(saturation), scaled);
}

void AddQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                       int64_t count) {
  const auto add = [pair, saturate = SaturatingTo(pair.output)](Float4 p, Float4 q) {
    return saturate((p - pair.zero_points[0]) * pair.multipliers[0] +
                    (q - pair.zero_points[1]) * pair.multipliers[1]);
  };
  MapFloat4(y, count, add, a, b);
}

}  // namespace strop
