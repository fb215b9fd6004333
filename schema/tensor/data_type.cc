#include "schema/tensor/data_type.h"

#include <array>

namespace strop {
namespace {

struct TypeFacts {
  absl::string_view name;
  size_t size = 0;
};

// Indexed by the type's number. Gaps are types that Strop lacks.
constexpr std::array<TypeFacts, 17> kTypeFacts = {{{},
                                                   {"float32", 4},
                                                   {"uint8", 1},
                                                   {"int8", 1},
                                                   {"uint16", 2},
                                                   {"int16", 2},
                                                   {"int32", 4},
                                                   {"int64", 8},
                                                   {},
                                                   {"bool", 1},
                                                   {"float16", 2},
                                                   {"float64", 8},
                                                   {"uint32", 4},
                                                   {"uint64", 8},
                                                   {},
                                                   {},
                                                   {"bfloat16", 2}}};

}  // namespace

std::optional<DataType> DataTypeFromNumber(int64_t number) {
  if (number < 0 || number >= std::ssize(kTypeFacts) || kTypeFacts[number].size == 0) {
    return std::nullopt;
  }
  return static_cast<DataType>(number);
}

size_t SizeOf(DataType type) { return kTypeFacts[static_cast<int>(type)].size; }

absl::string_view NameOf(DataType type) { return kTypeFacts[static_cast<int>(type)].name; }

}  // namespace strop
