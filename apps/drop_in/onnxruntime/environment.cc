#include "apps/drop_in/onnxruntime/environment.h"

#include <cstdio>
#include <mutex>

#include "strop/strop.hpp"

namespace strop::ort {
namespace {

// None of these has a destructor that runs: clients release the environment from their own.
std::mutex env_mutex;
OrtEnv* the_env = nullptr;
size_t env_references = 0;

void LogWarning(void* context, const char* message) {
  const OrtEnv& env = *static_cast<const OrtEnv*>(context);
  if (env.level > OrtLoggingLevel::kWarning) return;
  if (env.log == nullptr) {
    std::fprintf(stderr, "strop: warning: %s\n", message);
  } else {
    env.log(env.log_context, OrtLoggingLevel::kWarning, "strop", env.log_id.c_str(), "", message);
  }
}

}  // namespace

void CreateEnv(OrtLoggingLevel level, const char* log_id, OrtEnv*& out) {
  CreateEnvWithOptions({.level = level, .log_id = log_id}, out);
}

void CreateEnvWithCustomLogger(OrtLoggingFunction log, void* context, OrtLoggingLevel level,
                               const char* log_id, OrtEnv*& out) {
  CreateEnvWithCustomLoggerAndGlobalThreadPools(log, context, level, log_id, nullptr, out);
}

void CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char* log_id,
                                    const OrtThreadingOptions* threading, OrtEnv*& out) {
  CreateEnvWithOptions({.level = level, .log_id = log_id, .threading = threading}, out);
}

void CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction log, void* context,
                                                   OrtLoggingLevel level, const char* log_id,
                                                   const OrtThreadingOptions* threading,
                                                   OrtEnv*& out) {
  CreateEnvWithOptions({kApiVersion, level, log_id, log, context, threading}, out);
}

void CreateEnvWithOptions(const OrtEnvCreationOptions& options, OrtEnv*& out) {
  const std::lock_guard lock(env_mutex);
  if (the_env == nullptr) {
    the_env = new OrtEnv{.level = options.level,
                         .log_id = options.log_id != nullptr ? options.log_id : "",
                         .log = options.log,
                         .log_context = options.log_context,
                         .threads = options.threading != nullptr ? options.threading->threads : 0};
    SetLogCallback(LogWarning, the_env);
  }
  ++env_references;
  out = the_env;
}

void UpdateEnvWithCustomLogLevel(OrtEnv& env, OrtLoggingLevel level) { env.level = level; }

void ReleaseEnv(OrtEnv* env) noexcept {
  const std::lock_guard lock(env_mutex);
  if (env == nullptr || env != the_env || --env_references > 0) return;
  // It waits for a warning that is being logged.
  strop_set_log_callback(nullptr, nullptr);
  delete env;
  the_env = nullptr;
}

void CreateThreadingOptions(OrtThreadingOptions*& out) { out = new OrtThreadingOptions; }

void SetGlobalIntraOpNumThreads(OrtThreadingOptions& options, int threads) {
  options.threads = threads;
}

// The list is static, so ReleaseAvailableProviders has nothing to do.
void GetAvailableProviders(char**& names, int& count) {
  static char cpu[] = "CPUExecutionProvider";
  static char* list[] = {cpu};
  names = list;
  count = 1;
}

const char* GetBuildInfoString() noexcept {
  return "ORT Build Info: Strop, in place of ONNX Runtime";
}

}  // namespace strop::ort
