// What the quantizer needs from the runtime, and its figures as JSON.
#pragma once

#include <vector>

#include "optimizer/quantizer/quantizer.h"
#include "runtime/executor.h"
#include "runtime/json/json.h"

namespace strop {

// For copies that share their weights with the source, and so must not free them.
Allowance LimitsOf(const ModelDefinition& source);

// As Calibration::compile.
GraphRun CompileToRun(Graph graph, const Allowance& limits, int threads);

// Runs once, and returns copies of the outputs.
absl::StatusOr<std::vector<Tensor>> RunForOutputs(Executor& executor);

// The keys are public: docs/quantization.md lists them.
Json DriftsToJson(const std::vector<OutputDrift>& drifts);

}  // namespace strop
