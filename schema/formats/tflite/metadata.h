#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/formats/tflite/model_file.h"
#include "schema/graph/graph.h"

namespace strop::tflite {

// One entry for each of a subgraph's inputs and outputs.
struct SubgraphMetadata {
  std::vector<PortMetadata> inputs;
  std::vector<PortMetadata> outputs;
};

struct Metadata {
  std::map<std::string, std::string> text;
  // One for each subgraph.
  std::vector<SubgraphMetadata> subgraphs;
};

// From the TFLITE_METADATA buffer and the attached files. A model runs without these, so a damaged
// part is left out with a warning.
Metadata ReadMetadata(const ModelFile& file);

}  // namespace strop::tflite
