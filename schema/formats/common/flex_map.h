// Reads values by key from a FlexBuffers map that may be damaged, without allocating. The library's
// own reader needs a verified buffer, and its verifier passes keys that have no end.
#pragma once

#include <cstdint>
#include <variant>

#include "absl/strings/string_view.h"

namespace strop {

// Text is NUL-terminated, and points into the map.
using FlexValue = std::variant<std::monostate, int64_t, double, const char*>;

// A single value counts as a list of one, and a blob as a list of bytes. 0 if the key is absent.
size_t FlexCount(absl::string_view map, absl::string_view key);
// Nothing for a value that is absent, nested, damaged, or an integer past int64_t.
FlexValue FlexElement(absl::string_view map, absl::string_view key, size_t index);

// A real that is whole becomes an integer. Anything else stays as it is.
FlexValue PreferInteger(FlexValue value);
// An integer becomes a real. Anything else stays as it is.
FlexValue PreferReal(FlexValue value);

}  // namespace strop
