// Opens a model and a session as the flags that every command shares ask.
#pragma once

#include "apps/common/commands.h"
#include "apps/common/console.h"
#include "runtime/tools/tools.h"
#include "strop/strop.hpp"

namespace strop::cli {

// kRun loads a model as an app would. kStudy also keeps its file's bytes, for the other commands.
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
