#include "schema/formats/common/flex_map.h"

#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "flatbuffers/flexbuffers.h"

namespace strop {
namespace {

using enum flexbuffers::Type;

// Where a value, or the offset back to it, is stored.
struct FlexSlot {
  size_t at = 0;
  size_t width = 0;
  int type = FBT_NULL;
  // The byte width of what the offset points to.
  size_t inner_width = 1;
};

struct FlexList {
  FlexSlot first;
  size_t count = 0;
  // Each element has a type byte of its own, after the last element.
  bool mixed = false;
};

class FlexReader {
 public:
  explicit FlexReader(absl::string_view bytes) : bytes_(bytes) {}

  FlexList Find(absl::string_view key) const {
    if (bytes_.size() < 3) return {};
    const size_t width = static_cast<uint8_t>(bytes_.back());
    const FlexSlot root = Slot(bytes_.size() - 2 - width, width, bytes_.size() - 2);
    const FlexList values = root.type == FBT_MAP ? SizedList(root, FBT_NULL) : FlexList();
    if (values.count == 0) return {};
    // Before a map's values lie the offset to its keys, their width, and the count.
    const size_t step = values.first.width;
    const size_t key_width = Unsigned(values.first.at - 2 * step, step).value_or(0);
    const FlexList keys =
        SizedList({values.first.at - 3 * step, step, FBT_VECTOR_KEY, key_width}, FBT_KEY);
    for (size_t i = 0; i < std::min(keys.count, values.count); ++i) {
      const std::optional<size_t> start = Target(At(keys, i));
      if (start && bytes_.substr(*start, key.size()) == key &&
          Unsigned(*start + key.size(), 1) == 0U) {
        return AsList(At(values, i));
      }
    }
    return {};
  }

  FlexSlot At(const FlexList& list, size_t index) const {
    FlexSlot slot = list.first;
    slot.at += index * slot.width;
    if (!list.mixed) return slot;
    return Slot(slot.at, slot.width, list.first.at + list.count * slot.width + index);
  }

  FlexValue Read(const FlexSlot& slot) const {
    if (slot.type <= FBT_FLOAT || slot.type == FBT_BOOL) {
      return Number(slot.at, slot.width, slot.type);
    }
    const std::optional<size_t> start = Target(slot);
    if (!start) return {};
    if (slot.type == FBT_KEY || slot.type == FBT_STRING) {
      if (bytes_.find('\0', *start) == absl::string_view::npos) return {};
      return bytes_.data() + *start;
    }
    if (slot.type > FBT_INDIRECT_FLOAT) return {};
    return Number(*start, slot.inner_width, slot.type - FBT_INDIRECT_INT + FBT_INT);
  }

 private:
  // An offset before the start has wrapped round to a huge one, and so is refused too.
  std::optional<uint64_t> Unsigned(size_t at, size_t width) const {
    if (!std::has_single_bit(width) || width > sizeof(uint64_t) || at >= bytes_.size() ||
        width > bytes_.size() - at) {
      return std::nullopt;
    }
    uint64_t value = 0;
    std::memcpy(&value, bytes_.data() + at, width);
    return value;
  }

  FlexValue Number(size_t at, size_t width, int type) const {
    const std::optional<uint64_t> bits = Unsigned(at, width);
    if (!bits || type == FBT_NULL) return {};
    if (type == FBT_FLOAT) {
      if (width == sizeof(double)) return std::bit_cast<double>(*bits);
      if (width == sizeof(float)) return double{std::bit_cast<float>(static_cast<uint32_t>(*bits))};
      return {};
    }
    const size_t spare_bits = 64 - 8 * width;
    if (type == FBT_INT) return static_cast<int64_t>(*bits << spare_bits) >> spare_bits;
    return std::in_range<int64_t>(*bits) ? FlexValue(static_cast<int64_t>(*bits)) : FlexValue();
  }

  FlexSlot Slot(size_t at, size_t width, size_t type_at) const {
    const int packed = static_cast<uint8_t>(bytes_[type_at]);
    return {at, width, packed >> 2, size_t{1} << (packed & 3)};
  }

  std::optional<size_t> Target(const FlexSlot& slot) const {
    const std::optional<uint64_t> offset = Unsigned(slot.at, slot.width);
    if (!offset || *offset > slot.at) return std::nullopt;
    return slot.at - *offset;
  }

  // A list that follows its count. FBT_NULL is for mixed elements.
  FlexList SizedList(const FlexSlot& slot, int element) const {
    const std::optional<size_t> start = Target(slot);
    const auto count = start ? Unsigned(*start - slot.inner_width, slot.inner_width) : std::nullopt;
    const bool mixed = element == FBT_NULL;
    const size_t width = slot.type == FBT_BLOB ? 1 : slot.inner_width;
    if (!count || *count > (bytes_.size() - *start) / (width + (mixed ? 1 : 0))) return {};
    return {{*start, width, element}, static_cast<size_t>(*count), mixed};
  }

  FlexList AsList(const FlexSlot& slot) const {
    if (slot.type == FBT_VECTOR) return SizedList(slot, FBT_NULL);
    if (slot.type == FBT_BLOB || slot.type == FBT_VECTOR_BOOL) return SizedList(slot, FBT_UINT);
    if (slot.type >= FBT_VECTOR_INT && slot.type <= FBT_VECTOR_STRING_DEPRECATED) {
      return SizedList(slot, slot.type - FBT_VECTOR_INT + FBT_INT);
    }
    if (slot.type >= FBT_VECTOR_INT2 && slot.type <= FBT_VECTOR_FLOAT4) {
      uint8_t count = 0;
      const int element = flexbuffers::ToFixedTypedVectorElementType(
          static_cast<flexbuffers::Type>(slot.type), &count);
      const std::optional<size_t> start = Target(slot);
      return start ? FlexList{{*start, slot.inner_width, element}, count} : FlexList();
    }
    return {slot, slot.type == FBT_NULL ? 0U : 1U};
  }

  absl::string_view bytes_;
};

}  // namespace

size_t FlexCount(absl::string_view map, absl::string_view key) {
  return FlexReader(map).Find(key).count;
}

FlexValue FlexElement(absl::string_view map, absl::string_view key, size_t index) {
  const FlexReader reader(map);
  const FlexList list = reader.Find(key);
  return index < list.count ? reader.Read(reader.At(list, index)) : FlexValue();
}

FlexValue PreferInteger(FlexValue value) {
  constexpr double kPastInt64 = 0x1p63;
  const double* real = std::get_if<double>(&value);
  const bool is_whole =
      real != nullptr && std::trunc(*real) == *real && std::abs(*real) < kPastInt64;
  return is_whole ? FlexValue(static_cast<int64_t>(*real)) : value;
}

FlexValue PreferReal(FlexValue value) {
  const int64_t* whole = std::get_if<int64_t>(&value);
  return whole != nullptr ? FlexValue(static_cast<double>(*whole)) : value;
}

}  // namespace strop
