#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "schema/os/process.h"

using strop::api::Deliver;
using strop::api::Guarded;

namespace {

absl::StatusOr<const strop::Dims*> InputDimsOf(const strop_session& session, size_t input) {
  const std::vector<strop_port>& ports = session.signature().inputs;
  STROP_RETURN_IF_ERROR(strop::api::CheckPosition(input, ports.size(), "input"));
  const std::optional<strop::Dims>& dims = session.executor.input_dims(input);
  if (dims) return &*dims;
  const strop::Port& port = *ports[input].port;
  return strop::Invalid("input ", strop::Quoted(port.name), " is ", ToString(port.type),
                        ", so its shape must be set first");
}

strop_status Advance(strop_session* session, absl::Status (strop::Executor::*step)()) {
  return Guarded({{session, "session"}}, [&] { return (session->executor.*step)(); });
}

strop_status Command(strop_session* session, void (strop::Executor::*command)()) {
  return Guarded({{session, "session"}}, [&] {
    (session->executor.*command)();
    return absl::OkStatus();
  });
}

}  // namespace

strop_session::strop_session(const strop_model& source, int threads)
    : model(source), executor(source.compiled, threads) {}

strop_status strop_session_create(const strop_model* model, const strop_options* options,
                                  strop_session** session) {
  return strop::api::Create(session, {{model, "model"}}, [&] {
    if (options == nullptr) return new strop_session(*model, model->threads);
    auto* created = new strop_session(*model, options->threads);
    if (options->load.seconds_per_run > 0)
      created->executor.LimitTime(options->load.seconds_per_run);
    return created;
  });
}

void strop_session_free(strop_session* session) { delete session; }

strop_status strop_session_select_signature(strop_session* session, size_t index) {
  return Guarded({{session, "session"}}, [&] {
    STROP_RETURN_IF_ERROR(session->executor.SelectSignature(index));
    session->signature_index = index;
    return absl::OkStatus();
  });
}

const strop_signature* strop_session_signature(const strop_session* session) {
  return strop::api::IsPresent(session, "session") ? &session->signature() : nullptr;
}

strop_status strop_session_set_input_shape(strop_session* session, size_t input,
                                           const int64_t* shape, size_t rank) {
  return Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims dims, strop::api::DimsFromCaller(shape, rank));
    return session->executor.SetInputDims(input, dims);
  });
}

strop_status strop_session_input_shape(const strop_session* session, size_t input,
                                       const int64_t** shape, size_t* rank) {
  return Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims* dims, InputDimsOf(*session, input));
    Deliver(shape, dims->data());
    Deliver(rank, dims->size());
    return absl::OkStatus();
  });
}

strop_status strop_session_input_buffer(strop_session* session, size_t input, void** data,
                                        size_t* size) {
  return Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims* dims, InputDimsOf(*session, input));
    STROP_ASSIGN_OR_RETURN(void* buffer, session->executor.InputBuffer(input));
    const strop::DataType type = session->signature().inputs[input].port->type.element;
    Deliver(data, buffer);
    Deliver(size, strop::TensorRef{type, *dims}.byte_size());
    return absl::OkStatus();
  });
}

strop_status strop_session_bind_input(strop_session* session, size_t input, const void* data,
                                      size_t size) {
  return Guarded({{session, "session"}}, [&] {
    if (data == nullptr && size > 0) return strop::Invalid("the data is null");
    return session->executor.BindInput(input, data, size);
  });
}

strop_status strop_session_bind_output(strop_session* session, size_t output, void* data,
                                       size_t capacity) {
  return Guarded({{session, "session"}},
                 [&] { return session->executor.BindOutput(output, data, capacity); });
}

strop_status strop_session_keep_state(strop_session* session, size_t output, size_t input) {
  return Guarded({{session, "session"}},
                 [&] { return session->executor.KeepState(output, input); });
}

strop_status strop_session_prepare(strop_session* session) {
  return Advance(session, &strop::Executor::Prepare);
}

strop_status strop_session_run(strop_session* session) {
  return Advance(session, &strop::Executor::Run);
}

strop_status strop_session_output(const strop_session* session, size_t output, const void** data,
                                  size_t* size) {
  return Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims* dims, session->executor.output_dims(output));
    // Kept state is copied to be read, which its size alone does not call for.
    if (data != nullptr) *data = session->executor.output(output)->data;
    const strop::DataType type = session->signature().outputs[output].port->type.element;
    Deliver(size, strop::ElementCount(*dims) * SizeOf(type));
    return absl::OkStatus();
  });
}

strop_status strop_session_output_shape(const strop_session* session, size_t output,
                                        const int64_t** shape, size_t* rank) {
  return Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::Dims* dims, session->executor.output_dims(output));
    Deliver(shape, dims->data());
    Deliver(rank, dims->size());
    return absl::OkStatus();
  });
}

strop_status strop_session_cancel(strop_session* session) {
  return Command(session, &strop::Executor::Cancel);
}

strop_status strop_session_reset_state(strop_session* session) {
  return Command(session, &strop::Executor::ResetVariables);
}

strop_status strop_session_release_memory(strop_session* session) {
  return Guarded({{session, "session"}}, [&] {
    session->executor.ReleaseMemory();
    strop::ReturnFreeMemory();
    return absl::OkStatus();
  });
}

strop_status strop_session_set_frame(strop_session* session, size_t input, const void* pixels,
                                     int width, int height, size_t stride,
                                     strop_pixel_format format, const strop_frame_options* options,
                                     strop_frame_mapping* mapping) {
  return Guarded({{session, "session"}, {pixels, "frame"}}, [&]() -> absl::Status {
    static const strop_frame_options kDefaults;
    const auto& settings = (options != nullptr ? *options : kDefaults).settings;
    STROP_ASSIGN_OR_RETURN(const strop::Dims* dims, InputDimsOf(*session, input));
    STROP_ASSIGN_OR_RETURN(const auto frame,
                           strop::api::DescribeFrame(pixels, width, height, stride, format));
    const strop_port& port = session->signature().inputs[input];
    STROP_ASSIGN_OR_RETURN(const auto target,
                           strop::api::DescribeTarget(port.AsPictureInput(), *dims, settings));
    STROP_ASSIGN_OR_RETURN(void* buffer, session->executor.InputBuffer(input));
    Deliver(mapping, FillFromFrame(frame, target, settings, session->resampler, buffer));
    return absl::OkStatus();
  });
}
