// Compares bf16 numbers by their bits, which compilers vectorize without widening them.
#pragma once

#include <cstdint>

namespace strop::onednn {

inline constexpr uint16_t kBFloat16Sign = 0x8000;
inline constexpr int16_t kBFloat16Infinity = 0x7F80;
inline constexpr int16_t kBFloat16LeastNormal = 0x0080;

inline int16_t Magnitude(uint16_t bits) { return static_cast<int16_t>(bits & ~kBFloat16Sign); }

inline bool IsNan(uint16_t bits) { return Magnitude(bits) > kBFloat16Infinity; }

// An integer that is ordered as the number is. It means nothing for NaN.
inline int16_t SortKey(uint16_t bits) {
  const auto sign = static_cast<int16_t>(static_cast<int16_t>(bits) >> 15);
  return static_cast<int16_t>((Magnitude(bits) ^ sign) - sign);
}

}  // namespace strop::onednn
