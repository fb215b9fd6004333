#include "kernels/eigen/quantized/ranges.h"

#include <algorithm>
#include <array>

#include "kernels/common/requantize.h"

namespace strop {

void CentreByRange(const RangeQuantization& range, const float* x, int64_t count, int16_t* y) {
  const auto round = [scale = Float4(range.scale), low = Float4(-range.zero_point),
                      high = Float4(UINT8_MAX - range.zero_point)](Float4 number) {
    return Saturate(number / scale, 0, low, high);
  };
  std::array<float, 256> rounded;
  for (int64_t start = 0; start < count; start += std::ssize(rounded)) {
    const int64_t length = std::min<int64_t>(count - start, std::ssize(rounded));
    MapFloat4(rounded.data(), length, round, x + start);
    for (int64_t i = 0; i < length; ++i) y[start + i] = static_cast<int16_t>(rounded[i]);
  }
}

}  // namespace strop
