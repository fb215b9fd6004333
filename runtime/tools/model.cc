#include "runtime/api/handles.h"
#include "runtime/tools/tools.h"

namespace strop::tools {

bool IsOptimized(const strop_model& model) { return model.compiled->definition().optimized; }
int PackCount(const strop_model& model) { return model.compiled->pack_count(); }

absl::StatusOr<int> PlannedThreads(strop_session& session) {
  STROP_ASSIGN_OR_RETURN(const PlanInfo plan, session.executor.DescribePlan());
  return plan.threads;
}

}  // namespace strop::tools
