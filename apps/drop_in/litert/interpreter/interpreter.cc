#include "apps/drop_in/litert/interpreter/interpreter.h"

#include <string>
#include <utility>

namespace strop::litert {

Interpreter::Interpreter(std::shared_ptr<const ModelFile> file, int threads)
    : session_(std::move(file), threads) {
  for (const SubgraphDef& def : description().subgraphs) {
    subgraphs_.try_emplace(def.index, def, session_);
  }
  // A damaged .strop file may lack it.
  subgraph(0);
}

Subgraph& Interpreter::subgraph(int index) {
  const auto found = subgraphs_.find(index);
  if (found == subgraphs_.end()) {
    throw Error(STROP_ERROR_INVALID, "no signature runs subgraph " + std::to_string(index) +
                                         ", so it cannot be reached");
  }
  return found->second;
}

void Interpreter::ResetVariableTensors() {
  session_.ResetAllVariableTensors();
  for (auto& [index, subgraph] : subgraphs_) subgraph.ResetVariablePorts();
}

}  // namespace strop::litert
