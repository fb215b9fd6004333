// Tuning as an app asks for it: with a cache file, progress and a report.
#pragma once

#include <string>

#include "runtime/json/json.h"
#include "runtime/loader/load.h"
#include "runtime/tuning/progress.h"
#include "runtime/tuning/tune_model.h"

namespace strop {

struct TuningSettings {
  double budget_seconds = 0;
  // The file that the results are added to; empty for none.
  std::string cache;
};

// `source` says which file the model came from: errors name it, and the cache must be another.
absl::StatusOr<TuningOutcome> TuneToCache(const SampleCall& call, const LoadRecord& source,
                                          const TuningSettings& settings,
                                          ProgressReporter& progress);

Json TuningToJson(const TuningOutcome& outcome);

}  // namespace strop
