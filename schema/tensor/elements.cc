#include "schema/tensor/elements.h"

#include <bit>
#include <cmath>
#include <limits>

namespace strop {
namespace {

// static_cast, but defined for every float.
template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr From kTwoTo63 = 0x1p63;
    if (std::isnan(value)) return 0;
    if (value <= -kTwoTo63) return static_cast<To>(std::numeric_limits<int64_t>::min());
    if (value < kTwoTo63) return static_cast<To>(static_cast<int64_t>(value));
    if (std::is_same_v<To, uint64_t> && value < 2 * kTwoTo63) return static_cast<To>(value);
    return std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);
  }
}

// Calls `body` with a zero of the C++ type for `type`, which is neither bool nor a 16-bit float.
template <typename Body>
auto WithNativeType(DataType type, const Body& body) {
  switch (type) {
    case DataType::kF32:
      return body(float{});
    case DataType::kF64:
      return body(double{});
    case DataType::kI8:
      return body(int8_t{});
    case DataType::kI16:
      return body(int16_t{});
    case DataType::kI32:
      return body(int32_t{});
    case DataType::kI64:
      return body(int64_t{});
    case DataType::kU16:
      return body(uint16_t{});
    case DataType::kU32:
      return body(uint32_t{});
    case DataType::kU64:
      return body(uint64_t{});
    default:
      return body(uint8_t{});
  }
}

}  // namespace

float HalfToFloat(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7FFFU;
  uint32_t result = 0;
  if (magnitude >= 0x7C00) {
    result = (magnitude << 13) | 0x7F800000;  // Infinity or NaN.
  } else if (magnitude >= 0x0400) {
    result = (magnitude << 13) + ((127 - 15) << 23);
  } else {
    result = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  }
  return std::bit_cast<float>(sign | result);
}

uint16_t FloatToHalf(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 65520.0F) return sign | 0x7C00;  // Halfway past the largest half.
  if (magnitude < 0x1p-14F) return sign | std::lrint(magnitude * 0x1p24F);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - ((127 - 15) << 23);
  return sign | ((bits + 0xFFF + ((bits >> 13) & 1)) >> 13);
}

float BFloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t FloatToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

template <typename Wide>
Wide LoadElement(DataType type, const void* data, int64_t index) {
  switch (type) {
    case DataType::kBool:
      return static_cast<const uint8_t*>(data)[index] != 0 ? 1 : 0;
    case DataType::kF16:
      return ConvertElement<Wide>(HalfToFloat(static_cast<const uint16_t*>(data)[index]));
    case DataType::kBF16:
      return ConvertElement<Wide>(BFloat16ToFloat(static_cast<const uint16_t*>(data)[index]));
    default:
      return WithNativeType(type, [&]<typename T>(T) {
        return ConvertElement<Wide>(static_cast<const T*>(data)[index]);
      });
  }
}

template <typename Wide>
void StoreElement(DataType type, void* data, int64_t index, Wide value) {
  switch (type) {
    case DataType::kBool:
      static_cast<uint8_t*>(data)[index] = value != 0 ? 1 : 0;
      break;
    case DataType::kF16:
      static_cast<uint16_t*>(data)[index] = FloatToHalf(static_cast<float>(value));
      break;
    case DataType::kBF16:
      static_cast<uint16_t*>(data)[index] = FloatToBFloat16(static_cast<float>(value));
      break;
    default:
      WithNativeType(
          type, [&]<typename T>(T) { static_cast<T*>(data)[index] = ConvertElement<T>(value); });
  }
}

template double LoadElement(DataType, const void*, int64_t);
template int64_t LoadElement(DataType, const void*, int64_t);
template uint64_t LoadElement(DataType, const void*, int64_t);
template void StoreElement(DataType, void*, int64_t, double);
template void StoreElement(DataType, void*, int64_t, int64_t);
template void StoreElement(DataType, void*, int64_t, uint64_t);

}  // namespace strop
