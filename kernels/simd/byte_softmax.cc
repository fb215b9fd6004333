#include "kernels/simd/byte_softmax.h"

#include <algorithm>
#include <cstring>

namespace strop::simd {
namespace {

// Of the bytes with `flip` applied. It spells out its vectors, as a build for size would make none.
uint8_t LargestByte(const uint8_t* x, int64_t count, uint8_t flip) {
  using Vector = uint8_t __attribute__((vector_size(16)));
  uint8_t largest = 0;
  if (count >= 32) {
    Vector maxima = {};
    for (; count >= 16; count -= 16, x += 16) {
      Vector bytes;
      std::memcpy(&bytes, x, sizeof(bytes));
      bytes ^= flip;
      maxima = bytes > maxima ? bytes : maxima;
    }
    for (int i = 0; i < 16; ++i) largest = std::max(largest, uint8_t{maxima[i]});
  }
  for (int64_t i = 0; i < count; ++i) largest = std::max<uint8_t>(largest, x[i] ^ flip);
  return largest;
}

// Up to the end of a whole vector. With a loop of its own, a kernel list for a quantized model can
// leave the float arithmetic out.
void ScaleWeights(float* weights, int64_t count, float factor) {
  using Vector = float __attribute__((vector_size(16), may_alias));
  for (int64_t i = 0; i < count; i += 4) *reinterpret_cast<Vector*>(weights + i) *= factor;
}

}  // namespace

// The exponentials come from a table, in scalar code. Only the scaling and rounding are vectorized.
[[gnu::flatten]] void ByteSoftmax::Run(const uint8_t* x, uint8_t* y, std::byte* scratch,
                                       Region rows) const {
  const int32_t flip = is_signed ? 128 : 0;
  auto* weights = reinterpret_cast<float*>(scratch + rows.worker * bytes_per_thread());
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    const uint8_t* row = x + at;
    const int32_t largest = LargestByte(row, length, static_cast<uint8_t>(flip));
    int64_t total = 0;
    for (int64_t i = 0; i < length; ++i) {
      const int32_t weight = table[largest - (row[i] ^ flip)];
      total += weight;
      weights[i] = static_cast<float>(weight);
    }
    const float factor = multiplier / static_cast<float>(total);
    ScaleWeights(weights, length, factor);
    ukernels->quantize(weights, 1, output, y + at, length);
  }
}

}  // namespace strop::simd
