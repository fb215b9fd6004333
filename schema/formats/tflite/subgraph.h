#pragma once

#include "schema/formats/read_options.h"
#include "schema/formats/tflite/metadata.h"
#include "schema/formats/tflite/model_file.h"
#include "schema/formats/unsupported_operators.h"
#include "schema/graph/graph.h"

namespace strop::tflite {

// Fails only for a damaged file.
absl::Status FindUnsupported(const ModelFile& file, const wire::Subgraph& subgraph,
                             UnsupportedOperators& unsupported);

// For a subgraph in which FindUnsupported found nothing.
absl::StatusOr<Graph> ReadSubgraph(const ModelFile& file, const wire::Subgraph& subgraph,
                                   const SubgraphMetadata& metadata, const ReadOptions& options);

}  // namespace strop::tflite
