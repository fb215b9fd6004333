#pragma once

#include <map>
#include <set>
#include <string>

#include "optimizer/lowering/precision.h"
#include "schema/graph/model_definition.h"

namespace strop {

// By family: the operators or kernels that it is needed for.
using FamilyNeeds = std::map<std::string, std::set<std::string>>;

// What a run-only library must hold to run the model, on any CPU that has simd kernels.
absl::StatusOr<FamilyNeeds> NeededFamilies(const ModelDefinition& model, Precision precision);

}  // namespace strop
