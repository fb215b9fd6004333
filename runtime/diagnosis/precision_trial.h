// Runs a profiled model in a narrower type, for its speed and its outputs.
#pragma once

#include <vector>

#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// Of bf16, f16 and int8, those that this CPU computes in natively, and that a trial of bounded time
// and memory can test. `evidence` has measured times.
std::vector<DataType> TypesWorthTrying(const Evidence& evidence);

// `current` is a session of the profiled model. int8 is calibrated on the profiled inputs.
absl::StatusOr<PrecisionTrial> TryType(const ProfiledModel& profiled, Executor& current,
                                       DataType type);

}  // namespace strop
