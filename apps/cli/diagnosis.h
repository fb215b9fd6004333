// What `profile`, `inspect` and `convert` share: advice as text, and the files that flags ask for.
#pragma once

#include <string>

#include "apps/common/commands.h"
#include "runtime/diagnosis/profiler.h"

namespace strop::cli {

std::string AdviceToText(const Diagnosis& diagnosis);
// "12.3%".
std::string FormatShare(double share);

// Refuses files that would replace the model, an input or each other.
void CheckDiagnosisFiles(const Arguments& arguments);
// The report takes the graph before optimizing from `source`.
void WriteDiagnosisFiles(const Arguments& arguments, const ProfiledModel& source,
                         const Diagnosis& diagnosis);

}  // namespace strop::cli
