#pragma once

#include "runtime/staged_graph.h"

namespace strop {

// Works out the types and sizes of the graph's first outputs before it runs, from those of its
// inputs and of its first stage's results. Returns false if one may depend on data.
bool PredictOutputs(const StagedGraph& graph, TensorRefs inputs,
                    absl::Span<const TensorRef> first_results, absl::Span<TensorRef> outputs);

}  // namespace strop
