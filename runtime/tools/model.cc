#include "runtime/api/handles.h"
#include "runtime/tools/tools.h"

namespace strop::tools {

bool IsOptimized(const strop_model& model) { return model.compiled->definition().optimized; }
int PackCount(const strop_model& model) { return model.compiled->pack_count(); }

absl::StatusOr<int> PlannedThreads(strop_session& session) {
  STROP_ASSIGN_OR_RETURN(const PlanInfo plan, session.executor.DescribePlan());
  return plan.threads;
}

std::vector<ExposedVariable> ExposedVariables(const strop_model& model) {
  std::vector<ExposedVariable> exposed;
  exposed.reserve(model.description->exposed.variables.size());
  for (const Variable& variable : model.description->exposed.variables) {
    exposed.push_back({variable.name, variable.initial.Load(), variable.subgraph});
  }
  return exposed;
}

SignatureSource SourceOf(const strop_model& model, size_t signature) {
  const strop_model::Description& description = *model.description;
  return {description.exposed.read.at(signature), description.exposed.written.at(signature),
          description.signatures[signature].signature->source};
}

}  // namespace strop::tools
