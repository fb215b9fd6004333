// A comparison for people and for programs. The keys are public: docs/diagnosing.md lists them.
#pragma once

#include <string>

#include "runtime/diagnosis/compare.h"
#include "runtime/json/json.h"

namespace strop {

std::string ComparisonToText(const Comparison& comparison);
Json ComparisonToJson(const Comparison& comparison);

}  // namespace strop
