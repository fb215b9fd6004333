// In the replay-only library, the public handles are the runtime's own objects. A model has one
// signature, whose handle is the model too.
#pragma once

#include "runtime/api/boundary.h"
#include "runtime/api/option_handles.h"
#include "runtime/replay/session.h"

namespace strop::replay {

inline const Model& Of(const strop_model* model) { return *reinterpret_cast<const Model*>(model); }
inline const Model& Of(const strop_signature* signature) {
  return *reinterpret_cast<const Model*>(signature);
}
inline const ModelPort& Of(const strop_port* port) {
  return *reinterpret_cast<const ModelPort*>(port);
}
inline Session& Of(strop_session* session) { return *reinterpret_cast<Session*>(session); }
inline const Session& Of(const strop_session* session) {
  return *reinterpret_cast<const Session*>(session);
}

inline const strop_signature* SignatureHandle(const Model& model) {
  return reinterpret_cast<const strop_signature*>(&model);
}
inline const strop_port* HandleOf(const ModelPort& port) {
  return reinterpret_cast<const strop_port*>(&port);
}

// Refuses any other shape than the one that the plan is for.
absl::Status CheckShape(const ModelPort& input, DimSpan dims);

}  // namespace strop::replay
