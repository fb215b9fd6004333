#pragma once

#include "optimizer/quantizer/quantization_plan.h"

namespace strop {

// A copy of the graph with QuantizeLinear and DequantizeLinear where the placement has them, but
// only on the `rounded` values. `probes` come before the graph's own outputs.
absl::StatusOr<Graph> InsertQdq(const Graph& graph, const QuantizationPlan& plan,
                                const ValueSet& rounded,
                                absl::Span<const Value* const> probes = {});

}  // namespace strop
