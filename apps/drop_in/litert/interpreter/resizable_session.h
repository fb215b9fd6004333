#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "apps/drop_in/litert/interpreter/model_file.h"
#include "strop/strop.hpp"

namespace strop::litert {

// A session whose inputs take any sizes, as LiteRT's do. For sizes that the file rules out it loads
// the model again, and carries the variables over to a new session.
class ResizableSession {
 public:
  ResizableSession(std::shared_ptr<const ModelFile> file, int threads);

  const ModelFile& file() const { return *file_; }
  // Rises whenever the session is replaced, which ends all shapes and bindings.
  uint64_t generation() const { return generation_; }

  Session& Select(size_t signature) {
    if (signature != selected_) session_.SelectSignature(signature);
    selected_ = signature;
    return session_;
  }
  // Also sets the shapes of the signature's inputs.
  Session& SelectWithShapes(size_t signature, std::span<const Shape> shapes);

  // Both leave resource variables as they are.
  void ResetVariableTensors(int subgraph);
  void ResetAllVariableTensors();

  // From any thread.
  void Cancel();

 private:
  Session Open(const Model& model) const;
  void Replace(size_t signature, std::span<const Shape> shapes);

  std::shared_ptr<const ModelFile> file_;
  int threads_;
  // The shapes that the session's model was loaded with.
  PinnedShapes pinned_;
  // Keeps Cancel() away from a session that is being replaced.
  std::mutex replacing_;
  Session session_;
  size_t selected_ = 0;
  uint64_t generation_ = 0;
};

}  // namespace strop::litert
