#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>

#include "absl/strings/string_view.h"

namespace strop {

// The numbers are ONNX's. They are stored in .strop files and in Cast's `to`.
enum class DataType : uint8_t {
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kBF16 = 16,
};

std::optional<DataType> DataTypeFromNumber(int64_t number);
size_t SizeOf(DataType type);
// NumPy's spelling: "float32", "uint8", "bool".
absl::string_view NameOf(DataType type);

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= Bit(type);
  }
  constexpr bool Contains(DataType type) const { return (bits_ & Bit(type)) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  static constexpr uint32_t Bit(DataType type) { return 1U << static_cast<int>(type); }
  uint32_t bits_ = 0;
};

inline constexpr TypeSet kFloatTypes = {DataType::kF32, DataType::kF16, DataType::kBF16,
                                        DataType::kF64};
inline constexpr TypeSet kSignedTypes = {DataType::kI8, DataType::kI16, DataType::kI32,
                                         DataType::kI64};
inline constexpr TypeSet kUnsignedTypes = {DataType::kU8, DataType::kU16, DataType::kU32,
                                           DataType::kU64};
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumberTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kAllTypes = kNumberTypes | TypeSet{DataType::kBool};

constexpr bool IsFloat(DataType type) { return kFloatTypes.Contains(type); }
constexpr bool IsInteger(DataType type) { return kIntegerTypes.Contains(type); }

template <typename T>
constexpr DataType DataTypeOf() {
  using enum DataType;
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kF32 : kF64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? kI8 : sizeof(T) == 2 ? kI16 : sizeof(T) == 4 ? kI32 : kI64;
  } else {
    return sizeof(T) == 1 ? kU8 : sizeof(T) == 2 ? kU16 : sizeof(T) == 4 ? kU32 : kU64;
  }
}

}  // namespace strop
