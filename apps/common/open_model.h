// The flags that every command shares, applied.
#pragma once

#include "apps/common/commands.h"
#include "apps/common/console.h"
#include "runtime/tools/tools.h"
#include "strop/strop.hpp"

namespace strop::cli {

// A model that is only run is held as an app would hold it. Other commands keep its file's bytes.
enum class Purpose : uint8_t { kRun, kStudy };

// From the environment; empty if that says none.
std::string DefaultTuningCache();

Options OptionsOf(const ModelArguments& arguments);
Model OpenModel(const ModelArguments& arguments, Purpose purpose = Purpose::kStudy);
// Without reading any tuning cache.
Model OpenModelUntuned(ModelArguments arguments);
// With the signature that the arguments ask for.
Session OpenSession(const Model& model, const ModelArguments& arguments);

}  // namespace strop::cli
