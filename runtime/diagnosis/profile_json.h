// A diagnosis for programs to read. The keys are public: docs/diagnosing.md lists them.
#pragma once

#include "runtime/diagnosis/profiler.h"
#include "runtime/json/json.h"

namespace strop {

Json StepToJson(const StepInfo& step);
Json AdviceToJson(const Diagnosis& diagnosis);
// Without a profile it has only the nodes, the memory and the advice, and no times.
Json ProfileToJson(const Diagnosis& diagnosis);
// Chrome's trace format: loading, then the fastest run. Requires a profile.
Json TraceToJson(const Diagnosis& diagnosis);

}  // namespace strop
