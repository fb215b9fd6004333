#include "runtime/api/boundary.h"

namespace {

std::optional<strop::DataType> KnownType(strop_type number) {
  const std::optional<strop::DataType> type = strop::DataTypeFromNumber(number);
  if (!type)
    strop::api::Guarded({}, [&] { return strop::Invalid(number, " is not a strop_type"); });
  return type;
}

}  // namespace

const char* strop_type_name(strop_type type) {
  const std::optional<strop::DataType> known = KnownType(type);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return known ? NameOf(*known).data() : nullptr;
}

size_t strop_type_size(strop_type type) {
  const std::optional<strop::DataType> known = KnownType(type);
  return known ? SizeOf(*known) : 0;
}
