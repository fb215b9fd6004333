#pragma once

#include <vector>

#include "schema/formats/common/unsupported_operators.h"
#include "schema/formats/tflite/metadata.h"
#include "schema/formats/tflite/scope.h"

namespace strop::tflite {

// Returns the subgraphs that this one calls, unchecked. Fails only for a damaged file.
absl::StatusOr<std::vector<int64_t>> FindUnsupported(const Import& import,
                                                     const wire::Subgraph& subgraph,
                                                     UnsupportedOperators& unsupported);

// The rest is for subgraphs that exist, and in which FindUnsupported found nothing.

// Adds the subgraph's operators to the scope's graph, and returns its outputs.
absl::StatusOr<std::vector<Value*>> ImportSubgraph(Scope& scope, int64_t index,
                                                   const std::vector<Value*>& arguments);

// The graph and its variables.
absl::StatusOr<Signature> ReadEntrySubgraph(Import& import, int64_t index,
                                            const SubgraphMetadata& metadata);

}  // namespace strop::tflite
