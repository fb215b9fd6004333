// Measurements beyond the profile itself: the machine's limits, and the model under other settings.
#pragma once

#include <optional>
#include <vector>

#include "runtime/diagnosis/subject.h"

namespace strop {

// There must be a figure.
double Median(std::vector<double> figures);

// With a bandwidth for each level of cache that nodes of up to `most_bytes` could use.
MachineLimits MeasureMachine(int threads, double most_bytes);

// As Measurements::tune_briefly.
std::optional<Settings> TuneBriefly(const Subject& subject);

// The time of a run under `settings`, over that of a run of `current`.
absl::StatusOr<double> RelativeTime(const Subject& subject, Executor& current,
                                    const Settings& settings);

}  // namespace strop
