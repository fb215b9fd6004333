// What the optimizer did to a model.
#pragma once

#include <string>

#include "runtime/json/json.h"
#include "strop/strop.hpp"

namespace strop::cli {

std::string RewritesToText(const Model& model);
// Each with its reason; empty if there were none.
std::string DeclinedRewritesToText(const Model& model);
// Null if the optimizer did not run.
Json RewritesToJson(const Model& model);

}  // namespace strop::cli
