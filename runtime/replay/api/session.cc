#include "runtime/replay/api/handles.h"

using strop::api::CheckPosition;
using strop::api::Deliver;
using strop::api::Guarded;
using strop::replay::ModelPort;
using strop::replay::Of;
using strop::replay::Session;

namespace {

using PortCall = absl::FunctionRef<absl::Status(const ModelPort& port)>;

strop_status WithInput(const strop_session* session, size_t input, PortCall call) {
  return Guarded({{session, "session"}}, [&] {
    const strop::replay::Model& model = Of(session).model();
    STROP_RETURN_IF_ERROR(CheckPosition(input, model.header.visible_inputs, "input"));
    return call(model.inputs[input]);
  });
}

strop_status WithOutput(const strop_session* session, size_t output, PortCall call) {
  return Guarded({{session, "session"}}, [&] {
    const strop::replay::Model& model = Of(session).model();
    STROP_RETURN_IF_ERROR(CheckPosition(output, model.header.visible_outputs, "output"));
    return call(model.outputs[output]);
  });
}

strop_status Command(strop_session* session, void (Session::*command)()) {
  return Guarded({{session, "session"}}, [&] {
    (Of(session).*command)();
    return absl::OkStatus();
  });
}

auto ShapeDelivery(const int64_t** shape, size_t* rank) {
  return [=](const ModelPort& port) {
    Deliver(shape, port.dims.data());
    Deliver(rank, port.dims.size());
    return absl::OkStatus();
  };
}

}  // namespace

strop_status strop_session_create(const strop_model* model, const strop_options* options,
                                  strop_session** session) {
  return strop::api::Create(session, {{model, "model"}}, [&]() -> absl::StatusOr<strop_session*> {
    strop::replay::Limits limits = Of(model).limits;
    if (options != nullptr) {
      limits.threads = options->threads;
      if (options->load.seconds_per_run > 0) limits.seconds_per_run = options->load.seconds_per_run;
    }
    STROP_ASSIGN_OR_RETURN(Session::Pointer made, Session::Create(Of(model), limits));
    return reinterpret_cast<strop_session*>(made.release());
  });
}

void strop_session_free(strop_session* session) {
  if (session != nullptr) Session::Destroyer()(&Of(session));
}

strop_status strop_session_select_signature(strop_session* session, size_t index) {
  return Guarded({{session, "session"}}, [&] { return CheckPosition(index, 1, "signature"); });
}

const strop_signature* strop_session_signature(const strop_session* session) {
  return strop::api::IsPresent(session, "session") ? SignatureHandle(Of(session).model()) : nullptr;
}

strop_status strop_session_set_input_shape(strop_session* session, size_t input,
                                           const int64_t* shape, size_t rank) {
  return WithInput(session, input, [&](const ModelPort& port) -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims dims, strop::api::DimsFromCaller(shape, rank));
    return CheckShape(port, dims);
  });
}

strop_status strop_session_input_shape(const strop_session* session, size_t input,
                                       const int64_t** shape, size_t* rank) {
  return WithInput(session, input, ShapeDelivery(shape, rank));
}

strop_status strop_session_input_buffer(strop_session* session, size_t input, void** data,
                                        size_t* size) {
  return WithInput(session, input, [&](const ModelPort& port) {
    Deliver(data, Of(session).InputBuffer(input));
    Deliver(size, port.byte_size());
    return absl::OkStatus();
  });
}

strop_status strop_session_bind_input(strop_session* session, size_t input, const void* data,
                                      size_t size) {
  return WithInput(session, input, [&](const ModelPort& /*port*/) {
    if (data == nullptr && size > 0) return strop::Invalid("the data is null");
    return Of(session).BindInput(input, data, size);
  });
}

strop_status strop_session_bind_output(strop_session* session, size_t output, void* data,
                                       size_t capacity) {
  return WithOutput(session, output, [&](const ModelPort& /*port*/) {
    return Of(session).BindOutput(output, data, capacity);
  });
}

strop_status strop_session_keep_state(strop_session* session, size_t output, size_t input) {
  return WithOutput(session, output, [&](const ModelPort& /*port*/) {
    STROP_RETURN_IF_ERROR(CheckPosition(input, Of(session).model().header.visible_inputs, "input"));
    return Of(session).KeepState(output, input);
  });
}

// Creating the session has done all of it.
strop_status strop_session_prepare(strop_session* session) {
  return Command(session, &Session::Prepare);
}

strop_status strop_session_run(strop_session* session) {
  return Guarded({{session, "session"}}, [&] { return Of(session).Run(); });
}

strop_status strop_session_output(const strop_session* session, size_t output, const void** data,
                                  size_t* size) {
  return WithOutput(session, output, [&](const ModelPort& port) {
    STROP_RETURN_IF_ERROR(Of(session).CheckHasOutputs(port));
    Deliver(data, Of(session).Output(output));
    Deliver(size, port.byte_size());
    return absl::OkStatus();
  });
}

strop_status strop_session_output_shape(const strop_session* session, size_t output,
                                        const int64_t** shape, size_t* rank) {
  return WithOutput(session, output, ShapeDelivery(shape, rank));
}

strop_status strop_session_cancel(strop_session* session) {
  return Command(session, &Session::Cancel);
}

strop_status strop_session_reset_state(strop_session* session) {
  return Command(session, &Session::ResetState);
}

// A session is one block, of which nothing can be given back.
strop_status strop_session_release_memory(strop_session* session) {
  return Command(session, &Session::ForgetOutputs);
}

strop_status strop_session_set_frame(strop_session* session, size_t input, const void* pixels,
                                     int width, int height, size_t stride,
                                     strop_pixel_format format, const strop_frame_options* options,
                                     strop_frame_mapping* mapping) {
  return WithInput(session, input, [&](const ModelPort& port) -> absl::Status {
    if (pixels == nullptr) return strop::Invalid("the frame is null");
    static const strop_frame_options kDefaults;
    const auto& settings = (options != nullptr ? *options : kDefaults).settings;
    STROP_ASSIGN_OR_RETURN(const auto frame,
                           strop::api::DescribeFrame(pixels, width, height, stride, format));
    const strop::api::PixelRule rule = strop::api::PairUp(port.mean, port.deviation);
    STROP_ASSIGN_OR_RETURN(const auto target,
                           strop::api::DescribeTarget({port.name(), port.type, port.dims, &rule,
                                                       port.scales, port.zero_points},
                                                      port.dims, settings));
    Deliver(mapping, FillFromFrame(frame, target, settings, Of(session).resampler(),
                                   Of(session).InputBuffer(input)));
    return absl::OkStatus();
  });
}
