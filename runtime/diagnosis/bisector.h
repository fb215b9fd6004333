// Turns rewrites and kernels on, a part at a time, until a difference appears.
#pragma once

#include "absl/functional/function_ref.h"

#include "runtime/diagnosis/compare.h"
#include "runtime/diagnosis/instrumented_run.h"

namespace strop {

// `whole` is the run with everything on, in which `is_wrong` holds for some value. Every run is
// made with the corrections.
Culprit FindCulprit(const ProfiledModel& profiled, const RunRecord& whole,
                    const Expectations& corrections,
                    absl::FunctionRef<bool(const ObservedValue&)> is_wrong);

}  // namespace strop
