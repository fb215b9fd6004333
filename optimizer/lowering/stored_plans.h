// Following the plans that a file holds.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/lowering/program.h"
#include "schema/graph/stored_plan.h"

namespace strop {

// What became of a stored plan. The later ones got further.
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

uint64_t FingerprintOf(const Graph& graph);

// The program of the best stored plan for this stage that passes every check, if there is one.
// `verdicts` gets one for each plan.
std::optional<Program> FollowStoredPlan(absl::Span<const StoredPlan> plans, absl::string_view stage,
                                        const Graph& graph, const LoweringOptions& options,
                                        int threads, WeightCache& weights,
                                        std::vector<PlanVerdict>& verdicts);

// Offers to any plan the packed forms of the model's own constants, for as long as the result
// lives.
std::vector<Bytes> AdoptSharedWeights(absl::Span<const StoredPlan> plans, WeightCache& weights);

}  // namespace strop
