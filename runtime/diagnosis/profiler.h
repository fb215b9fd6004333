// Where a model's time and memory go, and what the advisor makes of that.
#pragma once

#include <string>
#include <vector>

#include "optimizer/advisor/advisor.h"
#include "runtime/diagnosis/arena_use.h"
#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// Each keeps a number for every node.
inline constexpr int kMostProfiledRuns = 10'000;

struct LoadPhase {
  // For JSON, and for people.
  const char* key;
  const char* description;
  double seconds = 0;
};

struct OperatorTotal {
  std::string op;
  int count = 0;
  double seconds = 0;
};

// It refers to its profiled model, which must outlive it.
struct Diagnosis {
  PlanList plans;
  Evidence evidence;
  ArenaUse arena;
  std::vector<Finding> advice;
  // Of all nodes.
  double node_seconds = 0;

  // The rest is set only if there is a profile.
  int runs = 0;
  std::vector<LoadPhase> load;
  std::vector<TimedCall> fastest_calls;
  double fastest_run_seconds = 0;
  // What a run spends on binding when every dynamic size is new.
  double binding_seconds = 0;

  // Of the nodes' time.
  double ShareOf(double seconds) const { return seconds > 0 ? seconds / node_seconds : 0; }
  // The most time first.
  std::vector<OperatorTotal> TotalsByOperator() const;
};

// Without timing anything. The model runs once only if later nodes depend on the inputs' values.
absl::StatusOr<Diagnosis> Examine(const ProfiledModel& profiled);

// Times that many runs or, for 0, a second's worth. A node's time is its median, scaled so that all
// add up to the median of their sums.
absl::StatusOr<Diagnosis> Profile(const ProfiledModel& profiled, int runs);

}  // namespace strop
