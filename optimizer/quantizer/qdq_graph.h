// Writes a graph in QDQ form, with QuantizeLinear and DequantizeLinear pairs (fake quantization).
#pragma once

#include "optimizer/quantizer/quantization_plan.h"

namespace strop {

// A copy of the graph in which the values of `rounded` are quantized as the plan says. `probes`
// become extra outputs, before the graph's own.
absl::StatusOr<Graph> InsertQdq(const Graph& graph, const QuantizationPlan& plan,
                                const ValueSet& rounded,
                                absl::Span<const Value* const> probes = {});

}  // namespace strop
