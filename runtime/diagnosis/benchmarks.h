// Measurements beyond the profile itself: the machine's limits, and the model under other settings.
#pragma once

#include <optional>
#include <vector>

#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// There must be a figure.
double Median(std::vector<double> figures);

// With a bandwidth for each level of cache that nodes of up to `most_bytes` could use.
MachineLimits MeasureMachine(int threads, double most_bytes);

// As Measurements::tune_briefly.
std::optional<Settings> TuneBriefly(const ProfiledModel& profiled);

// The time of a run of `other` over that of `current`. Both must have run before.
absl::StatusOr<double> RelativeTime(Executor& current, Executor& other);
// The same, for the model under `settings`.
absl::StatusOr<double> RelativeTime(const ProfiledModel& profiled, Executor& current,
                                    const Settings& settings);

}  // namespace strop
