// Profiling and inspecting.
#include "runtime/api/full/profile.h"

#include "kernels/core/float_mode.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/api/inputs/made_up.h"
#include "runtime/diagnosis/inspection.h"
#include "runtime/diagnosis/profile_json.h"
#include "schema/formats/strop/writer/writer.h"
#include "schema/os/process.h"

namespace strop::api {

Settings SettingsOf(const strop_options& options) {
  return {options.load.optimize,
          options.load.optimizer.disabled_passes,
          options.load.read.input_dims,
          options.lowering,
          options.precision,
          options.threads > 0 ? options.threads : DefaultThreadCount()};
}

absl::StatusOr<ProfiledModel> ProfiledModelOf(const strop_session& session) {
  STROP_ASSIGN_OR_RETURN(std::vector<TensorRef> inputs, session.executor.inputs());
  const strop_model::Description& description = *session.model.description;
  const strop_options options{session.executor.threads(), description.record.options,
                              description.lowering, description.precision};
  LoadRecord record = description.record;
  if (!record.options.keeps_file) {
    // The file may have changed, so the model itself stands in for it.
    STROP_ASSIGN_OR_RETURN(record.bytes, StropFileInMemory(session.model.compiled->definition()));
    record.options.keeps_file = true;
  }
  return ProfiledModel{session.model.compiled, std::move(record), SettingsOf(options),
                       session.signature_index, std::move(inputs)};
}

}  // namespace strop::api

strop_status strop_session_profile(strop_session* session, int runs, const char** json) {
  return strop::api::Guarded({{session, "session"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(const strop::ProfiledModel profiled,
                           strop::api::ProfiledModelOf(*session));
    STROP_ASSIGN_OR_RETURN(const strop::Diagnosis diagnosis, strop::Profile(profiled, runs));
    session->report = ProfileToJson(diagnosis).ToText();
    strop::api::Deliver(json, session->report.c_str());
    return absl::OkStatus();
  });
}

strop_status strop_session_inspect(strop_session* session, const char** json) {
  return strop::api::Guarded({{session, "session"}}, [&]() -> absl::Status {
    const strop::FloatModeScope mode(strop::DefaultFloatMode());
    const strop_model::Description& model = *session->model.description;
    STROP_ASSIGN_OR_RETURN(const auto ready,
                           model.record.NamingFile(strop::api::WithAllInputs(*session)));
    for (const auto& [output, input] : session->executor.kept_ports()) {
      STROP_RETURN_IF_ERROR(ready->executor.KeepState(output, input));
    }
    STROP_ASSIGN_OR_RETURN(const strop::Json report,
                           model.record.NamingFile(strop::Inspect(ready->executor, model.report)));
    session->report = report.ToText();
    strop::api::Deliver(json, session->report.c_str());
    return absl::OkStatus();
  });
}
