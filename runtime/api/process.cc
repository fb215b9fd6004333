// The calls that concern the whole process.
#include "kernels/registry.h"
#include "runtime/api/boundary.h"
#include "schema/support/log.h"

using strop::api::Guarded;

const char* strop_version() { return STROP_VERSION; }

strop_status strop_set_log_callback(strop_log_callback callback, void* context) {
  return Guarded({}, [&] {
    strop::LogSink sink;
    if (callback != nullptr) {
      sink = [=](const std::string& message) { callback(context, message.c_str()); };
    }
    strop::SetLogSink(std::move(sink));
    return absl::OkStatus();
  });
}

strop_status strop_limit_instruction_set(const char* name) {
  return Guarded({{name, "name"}}, [&] { return strop::LimitIsa(name); });
}
