// What stands in for the optimizer and the tuning cache while a model loads.
#include "optimizer/passes/optimizer.h"
#include "runtime/api/full/optimizer_options.h"

namespace strop {

// Pinned shapes ask for this. The graph runs as it is.
absl::StatusOr<OptimizerReport> Optimize(ModelDefinition& /*model*/,
                                         const OptimizerOptions& /*options*/) {
  return OptimizerReport();
}

void api::ApplyTuningCache(const ModelDefinition& /*model*/, strop_options& /*options*/) {}

}  // namespace strop
