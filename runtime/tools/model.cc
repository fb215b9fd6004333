#include "runtime/api/handles.h"
#include "runtime/tools/tools.h"
#include "schema/graph/print.h"

namespace strop::tools {

bool IsOptimized(const strop_model& model) { return model.compiled->definition().optimized; }
int PackCount(const strop_model& model) { return model.compiled->pack_count(); }

absl::Status GraphDumper::Finish(const strop_model& model) {
  if (count_ == 0) {
    for (const Signature& signature : model.compiled->definition().signatures) {
      Write("input", ToString(signature.graph));
    }
  }
  return status_;
}

absl::StatusOr<int> PlannedThreads(strop_session& session) {
  STROP_ASSIGN_OR_RETURN(const PlanInfo plan, session.executor.DescribePlan());
  return plan.threads;
}

}  // namespace strop::tools
