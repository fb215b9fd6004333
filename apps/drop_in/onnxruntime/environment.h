// The environment, and what else concerns the whole process.
#pragma once

#include <atomic>
#include <string>

#include "apps/drop_in/onnxruntime/abi.h"

namespace strop::ort {

// There is at most one. As in ONNX Runtime, creating another gives the first again.
struct OrtEnv {
  std::atomic<OrtLoggingLevel> level;
  std::string log_id;
  // Gets Strop's warnings. If it is null, standard error does.
  OrtLoggingFunction log;
  void* log_context;
  // For sessions that share the environment's threads.
  int threads;
};

struct OrtThreadingOptions {
  int threads = 0;
};

void CreateEnv(OrtLoggingLevel level, const char* log_id, OrtEnv*& out);
void CreateEnvWithCustomLogger(OrtLoggingFunction log, void* context, OrtLoggingLevel level,
                               const char* log_id, OrtEnv*& out);
void CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char* log_id,
                                    const OrtThreadingOptions* threading, OrtEnv*& out);
void CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction log, void* context,
                                                   OrtLoggingLevel level, const char* log_id,
                                                   const OrtThreadingOptions* threading,
                                                   OrtEnv*& out);
void CreateEnvWithOptions(const OrtEnvCreationOptions& options, OrtEnv*& out);
void UpdateEnvWithCustomLogLevel(OrtEnv& env, OrtLoggingLevel level);
void ReleaseEnv(OrtEnv* env) noexcept;

void CreateThreadingOptions(OrtThreadingOptions*& out);
void SetGlobalIntraOpNumThreads(OrtThreadingOptions& options, int threads);

void GetAvailableProviders(char**& names, int& count);
const char* GetBuildInfoString() noexcept;

}  // namespace strop::ort
