// Saving, tuning and converting: from a session and an app's callbacks to the library's own terms.
#include "kernels/core/float_mode.h"
#include "runtime/api/boundary.h"
#include "runtime/api/full/convert_options.h"
#include "runtime/api/inputs/made_up.h"
#include "runtime/conversion/destination.h"
#include "schema/formats/strop/writer/writer.h"

namespace strop::api {
namespace {

// Callbacks run in the floating-point mode that the app had, which is `app_mode`.
ProgressReporter ReporterFor(strop_progress_callback callback, void* context, FloatMode app_mode) {
  return ProgressReporter(
      [=](const std::string& stage, size_t done, size_t total, const std::string& detail) {
        const FloatModeScope mode(app_mode);
        return callback == nullptr || callback(context, stage.c_str(), done, total, detail.c_str());
      });
}

absl::StatusOr<std::vector<Tensor>> CopyOfInputs(const Executor& executor) {
  STROP_ASSIGN_OR_RETURN(const std::vector<TensorRef> inputs, executor.inputs());
  std::vector<Tensor> copies;
  copies.reserve(inputs.size());
  for (const TensorRef& input : inputs) {
    copies.emplace_back(input.type, input.dims, Bytes::CopyOf(input.data, input.byte_size()));
  }
  return copies;
}

absl::StatusOr<SampleCall> SampleCallOf(const strop_session& session, bool with_inputs) {
  const CompiledModel& model = *session.model.compiled;
  SampleCall call{.model = model.shared_definition(),
                  .precision = model.precision(),
                  .signature = session.signature_index,
                  .threads = session.executor.threads()};
  if (with_inputs) {
    STROP_ASSIGN_OR_RETURN(const auto ready,
                           session.model.description->record.NamingFile(WithAllInputs(session)));
    STROP_ASSIGN_OR_RETURN(call.inputs, CopyOfInputs(ready->executor));
  }
  return call;
}

// A new session each time, so that an input which the callback forgets is an error, and not a
// pointer to the sample before.
absl::StatusOr<std::vector<Tensor>> AskForSample(const strop_session& source,
                                                 const strop_convert_options& options,
                                                 size_t sample, FloatMode app_mode) {
  STROP_ASSIGN_OR_RETURN(const auto session, EmptySessionLike(source));
  const size_t earlier_failures = FailureCount();
  const FloatModeScope mode(app_mode);
  const strop_status code = options.samples(options.samples_context, sample, session.get());
  STROP_RETURN_IF_ERROR(StatusOf(
      code, FailureCount() != earlier_failures ? strop_last_error() : "the callback failed"));
  if (session->signature_index != source.signature_index) {
    return Invalid("the callback selected another signature");
  }
  return CopyOfInputs(session->executor);
}

// The result refers to the session and the options.
absl::StatusOr<ConversionSettings> ConversionSettingsOf(const strop_session& session,
                                                        const strop_convert_options& options,
                                                        FloatMode app_mode) {
  ConversionSettings settings = options.settings;
  if (options.samples == nullptr) {
    if (options.keep_float.empty()) return settings;
    return Invalid("nodes can be kept in float only when quantizing");
  }
  const OptimizerOptions& optimizer = session.model.description->record.options.optimizer;
  settings.quantization = {.options = {.signature = session.signature_index,
                                       .keep_float = options.keep_float,
                                       .optimizer = {.disabled_passes = optimizer.disabled_passes}},
                           .sample_count = options.sample_count,
                           .load_sample =
                               [&session, &options, app_mode](size_t sample) {
                                 return AskForSample(session, options, sample, app_mode);
                               },
                           .threads = session.executor.threads()};
  return settings;
}

}  // namespace
}  // namespace strop::api

strop_status strop_model_save(const strop_model* model, const char* path) {
  using namespace strop;  // NOLINT(google-build-using-namespace)
  return api::Guarded({{model, "model"}, {path, "path"}}, [&]() -> absl::Status {
    const FloatModeScope mode(DefaultFloatMode());
    STROP_RETURN_IF_ERROR(
        CheckSparesSource(model->description->record, path, /*compresses=*/false));
    return WriteStrop(model->compiled->definition(), path);
  });
}

strop_status strop_session_tune(strop_session* session, const char* cache, double seconds,
                                strop_progress_callback progress, void* context,
                                const char** json) {
  using namespace strop;  // NOLINT(google-build-using-namespace)
  return api::Guarded({{session, "session"}, {cache, "path"}}, [&]() -> absl::Status {
    ProgressReporter reporter = api::ReporterFor(progress, context, CurrentFloatMode());
    const FloatModeScope mode(DefaultFloatMode());
    if (*cache == '\0') return Invalid("the path of the tuning cache is empty");
    STROP_ASSIGN_OR_RETURN(const TuningSettings settings, api::TuningSettingsFrom(cache, seconds));
    STROP_ASSIGN_OR_RETURN(const SampleCall call,
                           api::SampleCallOf(*session, /*with_inputs=*/true));
    STROP_ASSIGN_OR_RETURN(
        const TuningOutcome outcome,
        TuneToCache(call, session->model.description->record, settings, reporter));
    session->report = Json::Object({{"cache", cache}, {"tuning", TuningToJson(outcome)}}).ToText();
    api::Deliver(json, session->report.c_str());
    return absl::OkStatus();
  });
}

strop_status strop_session_convert(strop_session* session, const char* path,
                                   const strop_convert_options* options,
                                   strop_progress_callback progress, void* context,
                                   const char** json) {
  using namespace strop;  // NOLINT(google-build-using-namespace)
  return api::Guarded({{session, "session"}, {path, "path"}}, [&]() -> absl::Status {
    const FloatMode app_mode = CurrentFloatMode();
    const FloatModeScope mode(DefaultFloatMode());
    ProgressReporter reporter = api::ReporterFor(progress, context, app_mode);
    const strop_convert_options wanted = options != nullptr ? *options : strop_convert_options();
    STROP_ASSIGN_OR_RETURN(const ConversionSettings settings,
                           api::ConversionSettingsOf(*session, wanted, app_mode));
    STROP_ASSIGN_OR_RETURN(SampleCall call, api::SampleCallOf(*session, settings.needs_inputs()));
    const strop_model::Description& model = *session->model.description;
    STROP_ASSIGN_OR_RETURN(const Json report, ConvertModel(std::move(call), model.record,
                                                           model.report, settings, path, reporter));
    session->report = report.ToText();
    api::Deliver(json, session->report.c_str());
    return absl::OkStatus();
  });
}
