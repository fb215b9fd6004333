#pragma once

#include "apps/common/commands.h"
#include "runtime/tools/tools.h"

namespace strop::cli {

// What --report, --trace and --dot ask for. Refuses files that would replace the model, an input or
// each other.
tools::DiagnosisFiles DiagnosisFilesOf(const Arguments& arguments);

}  // namespace strop::cli
