#include "apps/drop_in/litert/interpreter/resizable_session.h"

#include <utility>

namespace strop::litert {

ResizableSession::ResizableSession(std::shared_ptr<const ModelFile> file, int threads)
    : file_(std::move(file)), threads_(threads), session_(Open(file_->model())) {}

Session ResizableSession::Open(const Model& model) const {
  Options options;
  return Session(model, options.SetThreads(threads_));
}

Session& ResizableSession::SelectWithShapes(size_t signature, std::span<const Shape> shapes) {
  const SignatureInfo ports = Select(signature).signature();
  bool fits = true;
  for (size_t i = 0; i < shapes.size(); ++i) fits = fits && Fits(ports.input(i), shapes[i]);
  if (!fits) Replace(signature, shapes);
  Session& session = Select(signature);
  for (size_t i = 0; i < shapes.size(); ++i) session.SetInputShape(i, shapes[i]);
  return session;
}

void ResizableSession::Replace(size_t signature, std::span<const Shape> shapes) {
  // Other signatures keep the shapes that they need.
  PinnedShapes pinned = pinned_;
  const SignatureInfo declared = file_->model().signature(signature);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const PortInfo port = declared.input(i);
    pinned.erase(port.name());
    if (!Fits(port, shapes[i])) pinned.emplace(port.name(), shapes[i]);
  }
  Session next = pinned.empty() ? Open(file_->model()) : Open(file_->Load(pinned));
  const auto& variables = file_->description().variables;
  for (size_t i = 0; variables && i < variables->size(); ++i) next.CopyVariable(i, session_);

  const std::lock_guard lock(replacing_);
  session_ = std::move(next);
  pinned_ = std::move(pinned);
  selected_ = 0;
  ++generation_;
}

void ResizableSession::ResetVariableTensors(int subgraph) {
  const auto& variables = file_->description().variables;
  for (size_t i = 0; variables && i < variables->size(); ++i) {
    if ((*variables)[i] == subgraph) session_.ResetVariable(i);
  }
}

void ResizableSession::ResetAllVariableTensors() {
  const auto& variables = file_->description().variables;
  // Nothing tells the two kinds apart then.
  if (!variables) return session_.ResetState();
  for (size_t i = 0; i < variables->size(); ++i) {
    if ((*variables)[i]) session_.ResetVariable(i);
  }
}

void ResizableSession::Cancel() {
  const std::lock_guard lock(replacing_);
  session_.Cancel();
}

}  // namespace strop::litert
