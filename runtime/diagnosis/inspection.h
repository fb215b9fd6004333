// What a model declares, what the optimizer did to it, and how it will run. The keys are public:
// docs/cli.md lists them.
#pragma once

#include "optimizer/passes/optimizer.h"
#include "runtime/executor.h"
#include "runtime/json/json.h"

namespace strop {

// Null if the optimizer did not run.
Json RewritesToJson(const OptimizerReport& report);

// The executor's inputs must have data. If some nodes depend on their values, the executor is run
// once to find those, with a warning.
absl::StatusOr<Json> Inspect(Executor& executor, const OptimizerReport& rewrites);

}  // namespace strop
