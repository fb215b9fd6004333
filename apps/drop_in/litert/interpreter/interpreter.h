// LiteRT's interpreter, over Strop's public API. The C library and the Python class both wrap it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "apps/drop_in/litert/interpreter/description.h"
#include "apps/drop_in/litert/interpreter/model_file.h"
#include "apps/drop_in/litert/interpreter/resizable_session.h"
#include "apps/drop_in/litert/interpreter/subgraph.h"

namespace strop::litert {

// For one thread at a time, Cancel() excepted. Every failure, here and in its subgraphs and
// tensors, throws strop::Error.
class Interpreter {
 public:
  Interpreter(std::shared_ptr<const ModelFile> file, int threads);

  const Description& description() const { return session_.file().description(); }
  // Fails for one that no signature runs. Subgraph 0 is always there.
  Subgraph& subgraph(int index);

  // Those of every subgraph. Resource variables stay as they are.
  void ResetVariableTensors();
  // From any thread: makes the run in progress, if there is one, fail.
  void Cancel() { session_.Cancel(); }

 private:
  ResizableSession session_;
  std::map<int, Subgraph> subgraphs_;
};

}  // namespace strop::litert
