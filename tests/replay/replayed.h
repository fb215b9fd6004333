#pragma once

#include <cstring>

#include "runtime/replay/session.h"
#include "tests/fuzz/planned_model.h"

namespace strop::replay {

using fuzz::PlannedModel;

inline absl::StatusOr<Model::Pointer> LoadFrom(const std::string& file, const Limits& limits = {}) {
  return Model::Load({Bytes::PagedCopyOf(file.data(), file.size()), true, true}, limits);
}

inline Tensor OutputOf(const Session& session, size_t index) {
  const ModelPort& port = session.model().outputs[index];
  Tensor output = Tensor::Allocate(port.type, port.dims);
  if (port.byte_size() > 0)
    std::memcpy(output.mutable_data(), session.Output(index), port.byte_size());
  return output;
}

inline absl::StatusOr<std::vector<Tensor>> RunOn(Session& session,
                                                 const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    STROP_RETURN_IF_ERROR(session.BindInput(i, inputs[i].data(), inputs[i].bytes().size()));
  }
  STROP_RETURN_IF_ERROR(session.Run());
  std::vector<Tensor> outputs;
  for (int64_t i = 0; i < session.model().header.visible_outputs; ++i) {
    outputs.push_back(OutputOf(session, i));
  }
  return outputs;
}

inline Session::Pointer SessionOf(const PlannedModel& planned, int threads = 1) {
  return Must(Session::Create(*Must(LoadFrom(planned.File())), {.threads = threads}));
}

inline std::vector<Tensor> ExpectedOf(const PlannedModel& planned) {
  return Must(Interpret(planned.model->signatures.front().graph, planned.inputs));
}

}  // namespace strop::replay
