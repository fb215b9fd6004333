#pragma once

#include <string>
#include <utility>

#include "schema/support/status.h"
#include "schema/tensor/dims.h"

namespace strop::cli {

// The input's name and its sizes, from "image=1x3x224x224" or "rate=scalar".
absl::StatusOr<std::pair<std::string, Dims>> ParseShapeFlag(const std::string& text);

}  // namespace strop::cli
