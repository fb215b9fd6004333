// Conversions between the members of parameter structs and the attributes that store them.
#pragma once

#include <optional>
#include <utility>
#include <variant>

#include "schema/graph/attributes.h"

namespace strop {

// Specialize it for a member whose type is not one of Attribute's. Decode refuses what the member
// cannot hold; what the operator cannot take is left to its shape rule.
template <typename T>
struct AttributeCodec {
  using Stored = T;
  static Attribute Encode(const T& member) { return member; }
  static absl::Status Decode(const T& stored, T& member) {
    member = stored;
    return absl::OkStatus();
  }
};

template <>
struct AttributeCodec<bool> {
  using Stored = int64_t;
  static int64_t Encode(bool member) { return member ? 1 : 0; }
  static absl::Status Decode(int64_t stored, bool& member) {
    member = stored != 0;
    return absl::OkStatus();
  }
};

template <>
struct AttributeCodec<int32_t> {
  using Stored = int64_t;
  static int64_t Encode(int32_t member) { return member; }
  static absl::Status Decode(int64_t stored, int32_t& member) {
    member = static_cast<int32_t>(stored);
    return member == stored ? absl::OkStatus() : Invalid(stored, " is outside int32");
  }
};

template <>
struct AttributeCodec<DataType> {
  using Stored = int64_t;
  static int64_t Encode(DataType member) { return static_cast<int64_t>(member); }
  static absl::Status Decode(int64_t stored, DataType& member) {
    const std::optional<DataType> type = DataTypeFromNumber(stored);
    if (!type) return Unsupported("element type ", stored, " is not supported");
    member = *type;
    return absl::OkStatus();
  }
};

template <typename T>
struct AttributeCodec<std::optional<T>> {
  using Stored = typename AttributeCodec<T>::Stored;
  static std::optional<Attribute> Encode(const std::optional<T>& member) {
    if (!member) return std::nullopt;
    return AttributeCodec<T>::Encode(*member);
  }
  static absl::Status Decode(const Stored& stored, std::optional<T>& member) {
    return AttributeCodec<T>::Decode(stored, member.emplace());
  }
};

// A codec without its types.
struct FieldCodec {
  AttributeKind kind;
  std::optional<Attribute> (*encode)(const void* member);
  // `stored` is of the kind above.
  absl::Status (*decode)(const Attribute& stored, void* member);
};

template <typename T, typename Codec = AttributeCodec<T>>
inline constexpr FieldCodec kFieldCodec = {
    KindOf<typename Codec::Stored>(),
    [](const void* member) -> std::optional<Attribute> {
      return Codec::Encode(*static_cast<const T*>(member));
    },
    [](const Attribute& stored, void* member) {
      return Codec::Decode(*std::get_if<typename Codec::Stored>(&stored), *static_cast<T*>(member));
    }};

}  // namespace strop
