// Making the plans that a .strop file stores.
#pragma once

#include <vector>

#include "kernels/core/target.h"
#include "runtime/tuning/dry_run.h"
#include "schema/graph/model_definition.h"
#include "schema/graph/stored_plan.h"

namespace strop {

// For this CPU and thread count, by the measured times in `options`.
absl::StatusOr<std::vector<StoredPlan>> MakeTunedPlans(const ModelDefinition& model,
                                                       absl::Span<const PlannedStage> stages,
                                                       const LoweringOptions& options, int threads);

// The cost model's, for any CPU of the class and any thread count. They use no oneDNN.
absl::StatusOr<std::vector<StoredPlan>> MakeTargetPlans(const ModelDefinition& model,
                                                        absl::Span<const PlannedStage> stages,
                                                        absl::string_view cpu_class);

// Adds the plans, in place of any for the same CPU, thread count, stage and sizes.
void MergePlans(std::vector<StoredPlan> added, std::vector<StoredPlan>& plans);

}  // namespace strop
