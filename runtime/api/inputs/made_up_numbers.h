#pragma once

#include "absl/strings/string_view.h"

#include "schema/tensor/data_type.h"

namespace strop::api {

// Fills a buffer of zeros with numbers that suit an input of this position, name and type, and says
// with what. They are the same each time.
absl::string_view MakeUpNumbers(size_t input, absl::string_view name, DataType type, int64_t count,
                                void* buffer);

}  // namespace strop::api
