// Runs one session at a random sequence of sizes, and checks each run against the reference.
#pragma once

#include <vector>

#include "tests/support/testing.h"

namespace strop {

struct RebindingCase {
  // With static shapes, and inputs that it accepts.
  const Graph& graph;
  std::vector<Tensor> samples;
  // As for Near().
  double tolerance = 0;
  bool optimizes = false;
  // False if optimizing changes the numbers, so that the optimized graph is the one to match.
  bool matches_source = true;
  // Inputs that hold sizes, axes or scales. Their numbers drift from run to run.
  std::vector<int> drifting_inputs;
  // Favours sizes at which the work is worth several threads, and other kernels.
  bool grows_large = false;
};

// Runs after a session's first success, at sizes other than those of the run before.
struct RebindingCounts {
  int64_t valid = 0;
  // Those of the valid ones that compiled a stage.
  int64_t compiled = 0;
  int64_t refused = 0;
};

// Makes some axes of the inputs dynamic, and draws sizes for them: 0, 1, others, and earlier ones
// again. On each back end, one session must match the reference at all those, errors included.
testing::AssertionResult SurvivesRebinding(const RebindingCase& given, Random& random,
                                           RebindingCounts& counts);

}  // namespace strop
