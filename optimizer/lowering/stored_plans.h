// Loading the ahead-of-time plans of a .strop file: kernel choices, layouts and prepacked weights.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/lowering/program.h"
#include "schema/graph/stored_plan.h"

namespace strop {

// Why a stored plan was not used, or kFollowed if it was. A later value has passed more checks.
enum class PlanVerdict : uint8_t {
  kOtherVersion,
  kOtherCpu,
  kOtherOneDnn,
  kPreference,
  kOtherStage,
  kOtherThreads,
  kOutranked,
  kMisfit,
  kFollowed,
};

// Why the plan is not followed; empty if it is.
absl::string_view ReasonFor(PlanVerdict verdict);

// False if the plan is for another release, class of CPU or oneDNN.
bool SuitsThisMachine(const StoredPlan& plan);

// A stage at the sizes of one call, with what ties stored plans to it.
struct PlannedStage {
  // What StoredPlan::stage starts with, up to its colon.
  std::string name;
  uint64_t fingerprint = 0;
  Example example;
};

// Lowers the stage by the best stored plan for it that passes every check, if there is one. Appends
// a verdict for each plan to `verdicts`.
std::optional<Program> FollowStoredPlan(absl::Span<const StoredPlan> plans,
                                        const PlannedStage& stage, const LoweringOptions& options,
                                        int threads, WeightCache& weights,
                                        std::vector<PlanVerdict>& verdicts);

// Puts the stored plans' prepacked weights into the cache, so that newly made plans need not pack
// them again. They stay there as long as the result lives.
std::vector<Bytes> AdoptSharedWeights(absl::Span<const StoredPlan> plans, WeightCache& weights);

}  // namespace strop
