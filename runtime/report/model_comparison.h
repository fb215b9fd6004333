// Two models' comparison for people and for programs. docs/diagnosing.md lists the keys.
#pragma once

#include <string>

#include "runtime/diagnosis/compare_models.h"
#include "runtime/json/json.h"

namespace strop {

std::string ModelComparisonToText(const ModelComparison& comparison);
Json ModelComparisonToJson(const ModelComparison& comparison);

}  // namespace strop
