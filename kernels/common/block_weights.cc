#include "kernels/common/block_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace strop {
namespace {

void RoundRangeToInt8(const float* x, int64_t count, bool asymmetric, float* y) {
  float low = 0;
  float high = 0;
  bool has_nan = false;
  for (int64_t i = 0; i < count; ++i) {
    low = std::min(low, x[i]);
    high = std::max(high, x[i]);
    has_nan |= std::isnan(x[i]);
  }
  const float span = asymmetric ? high - low : std::max(high, -low);
  const float steps = asymmetric ? 255 : 127;
  const float inverse = span >= kLeastInt8Span ? steps / span : 0;
  const float zero = asymmetric ? std::nearbyint(-low * inverse) - 128 : 0;
  const float scale =
      has_nan || std::isinf(span) ? std::numeric_limits<float>::quiet_NaN() : span / steps;
  for (int64_t i = 0; i < count; ++i) {
    y[i] =
        (std::min(std::max(std::nearbyint(x[i] * inverse) + zero, -128.0F), 127.0F) - zero) * scale;
  }
}

}  // namespace

void DequantizeBlockRow(const KernelCall& call, int64_t row, int64_t begin, int64_t end, float* y) {
  const BlockFormat format = call.params<BlockFormat>();
  const uint8_t* numbers =
      call.In<uint8_t>(kWeightsInput) + row * call.input(kWeightsInput).dims[1];
  for (int64_t k = begin; k < end;) {
    const int64_t block = k / format.block_size;
    const int64_t place = row * format.blocks() + block;
    const auto scale = static_cast<float>(call.Read<double>(kBlockScalesInput)[place]);
    const auto zero = static_cast<float>(call.has_input(kBlockZeroPointsInput)
                                             ? call.Read<double>(kBlockZeroPointsInput)[place]
                                             : format.middle());
    for (const int64_t last = std::min(end, (block + 1) * format.block_size); k < last; ++k) {
      *y++ = (static_cast<float>(format.Number(numbers, k)) - zero) * scale;
    }
  }
}

void RoundBlockInput(const BlockMatMulParams& params, const float* x, float* y) {
  const int64_t depth = params.format.depth;
  for (int64_t k = 0; k < depth; k += params.range_size()) {
    RoundRangeToInt8(x + k, std::min(params.range_size(), depth - k),
                     params.input_quantization == InputQuantization::kRowsAsymmetric, y + k);
  }
}

absl::StatusOr<int64_t> SelectedBlockRow(const KernelCall& call, int64_t place) {
  if (!call.has_input(0)) return place;
  const int64_t rows = call.input(kWeightsInput).dims[0];
  const int64_t index = call.Read<int64_t>()[place];
  if (index >= -rows && index < rows) return index < 0 ? index + rows : index;
  return Invalid("the index ", index, " is out of range for an axis of size ", rows);
}

}  // namespace strop
