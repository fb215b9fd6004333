#pragma once

#include <functional>

#include "optimizer/tuning/tuner.h"
#include "runtime/tuning/dry_run.h"

namespace strop {

struct TuningRequest {
  double budget_seconds = 60;
  // Problems that it has are timed again only after all others.
  TuningResults known;
  // Optional, and called after each problem. An error ends the tuning, and becomes its result.
  std::function<absl::Status(const TuningProgress&)> report;
};

struct TuningOutcome {
  // The times that this tuning measured.
  TuningResults results;
  // Makes lowering choose by those times and the request's known ones.
  LoweringOptions options;
  // The stages that the call reaches.
  std::vector<PlannedStage> stages;
  int problem_count = 0;
  int tuned_count = 0;
  // Nodes that now have another kernel or layout.
  int changed_count = 0;
  // Of one whole run.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
};

// Tunes the problems that the call poses, then times the whole model with and without the results.
// If they make it no faster, only the times of the cost model's picks are kept.
absl::StatusOr<TuningOutcome> TuneModel(const SampleCall& call, const TuningRequest& request,
                                        TuningClock& clock);

}  // namespace strop
