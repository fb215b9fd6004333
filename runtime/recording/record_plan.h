// Recording: a plan for fixed sizes becomes a replay, which runs without the graph.
#pragma once

#include "kernels/core/weight_cache.h"
#include "optimizer/lowering/program.h"
#include "schema/graph/model_definition.h"
#include "schema/graph/stored_plan.h"

namespace strop::replay {

// `program` is that of the model's first stage, without tile groups. Unsupported, with the reason
// for the user, if the model or one of its nodes cannot be replayed.
absl::StatusOr<StoredReplay> RecordPlan(const ModelDefinition& model, strop::Program program,
                                        WeightCache& weights);

}  // namespace strop::replay
