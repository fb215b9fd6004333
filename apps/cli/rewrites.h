// The "optimizer" part of a report as text. It is null if the optimizer did not run.
#pragma once

#include <string>

#include "runtime/json/json.h"
#include "strop/strop.hpp"

namespace strop::cli {

std::string RewritesToText(const Json& optimizer, const Model& model);
// Each with its reason; empty if there were none.
std::string DeclinedRewritesToText(const Json& optimizer);

}  // namespace strop::cli
