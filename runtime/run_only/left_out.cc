// The calls that the run-only and replay-only libraries refuse.
#include "runtime/api/boundary.h"

namespace strop {
namespace {

absl::Status LeftOut(absl::string_view action) {
  return Unsupported("the run-only library cannot ", action, "; that takes the full library");
}

// One message for ten functions, which keeps each of them to a jump.
[[gnu::noinline]] strop_status RefuseConversion() {
  return api::Guarded({}, [] { return LeftOut("inspect, tune or convert a model"); });
}

}  // namespace

}  // namespace strop

strop_status strop_options_set_tuning_cache(strop_options* options, const char* path) {
  return strop::api::Guarded({{options, "options handle"}, {path, "path"}}, [&] {
    return *path == '\0' ? absl::OkStatus() : strop::LeftOut("read a tuning cache");
  });
}

strop_status strop_model_save(const strop_model* /*model*/, const char* /*path*/) {
  return strop::api::Guarded({}, [] { return strop::LeftOut("save a model"); });
}

strop_status strop_session_profile(strop_session* /*session*/, int /*runs*/,
                                   const char** /*json*/) {
  return strop::api::Guarded({}, [] { return strop::LeftOut("profile a model"); });
}

strop_status strop_options_disable_pass(strop_options* /*options*/, const char* /*name*/) {
  return strop::api::Guarded({}, [] { return strop::LeftOut("choose the optimizer's passes"); });
}

strop_status strop_model_source(const strop_model* /*model*/, const char** /*json*/) {
  return strop::api::Guarded({}, [] { return strop::LeftOut("describe a model's source"); });
}

strop_status strop_session_copy_variable(strop_session* /*session*/, size_t /*variable*/,
                                         const strop_session* /*from*/) {
  return strop::api::Guarded({}, [] { return strop::LeftOut("copy a variable"); });
}

strop_status strop_session_inspect(strop_session* /*session*/, const char** /*json*/) {
  return strop::RefuseConversion();
}

strop_status strop_session_tune(strop_session* /*session*/, const char* /*cache*/,
                                double /*seconds*/, strop_progress_callback /*progress*/,
                                void* /*context*/, const char** /*json*/) {
  return strop::RefuseConversion();
}

strop_status strop_session_convert(strop_session* /*session*/, const char* /*path*/,
                                   const strop_convert_options* /*options*/,
                                   strop_progress_callback /*progress*/, void* /*context*/,
                                   const char** /*json*/) {
  return strop::RefuseConversion();
}

strop_status strop_convert_options_create(strop_convert_options** options) {
  strop::api::Deliver(options, nullptr);
  return strop::RefuseConversion();
}

void strop_convert_options_free(strop_convert_options* /*options*/) {}

strop_status strop_convert_options_set_quantize(strop_convert_options* /*options*/,
                                                const char* /*type*/, size_t /*sample_count*/,
                                                strop_sample_callback /*samples*/,
                                                void* /*context*/) {
  return strop::RefuseConversion();
}

strop_status strop_convert_options_keep_float(strop_convert_options* /*options*/,
                                              const char* /*node*/) {
  return strop::RefuseConversion();
}

strop_status strop_convert_options_set_weights(strop_convert_options* /*options*/,
                                               const char* /*type*/) {
  return strop::RefuseConversion();
}

strop_status strop_convert_options_set_tune(strop_convert_options* /*options*/,
                                            const char* /*cache*/, double /*seconds*/) {
  return strop::RefuseConversion();
}

strop_status strop_convert_options_add_target(strop_convert_options* /*options*/,
                                              const char* /*cpu*/) {
  return strop::RefuseConversion();
}
