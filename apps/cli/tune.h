#pragma once

#include <string>

#include "runtime/json/json.h"

namespace strop::cli {

// The "tuning" part of the report of `tune` or `convert`.
std::string TuningToText(const Json& tuning);

}  // namespace strop::cli
