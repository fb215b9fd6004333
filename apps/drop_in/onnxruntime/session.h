// Sessions: creating, describing and running them.
#pragma once

#include <string_view>

#include "apps/drop_in/onnxruntime/run_options.h"
#include "apps/drop_in/onnxruntime/runner.h"
#include "apps/drop_in/onnxruntime/session_options.h"
#include "apps/drop_in/onnxruntime/task_queue.h"

namespace strop::ort {

struct OrtSession {
  Runner runner;
  // Last, so that its runs end before the runner goes.
  TaskQueue async_runs;
};

// Sessions do not share packed weights, so it holds nothing.
struct OrtPrepackedWeightsContainer {};

void CreateSession(const OrtEnv& env, std::string_view path, const OrtSessionOptions* options,
                   OrtSession*& out);
// The bytes are copied.
void CreateSessionFromArray(const OrtEnv& env, const void* data, size_t size,
                            const OrtSessionOptions* options, OrtSession*& out);
void CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer*& out);
void CreateSessionWithPrepackedWeightsContainer(const OrtEnv& env, std::string_view path,
                                                const OrtSessionOptions* options,
                                                OrtPrepackedWeightsContainer* container,
                                                OrtSession*& out);
void CreateSessionFromArrayWithPrepackedWeightsContainer(const OrtEnv& env, const void* data,
                                                         size_t size,
                                                         const OrtSessionOptions* options,
                                                         OrtPrepackedWeightsContainer* container,
                                                         OrtSession*& out);

void SessionGetInputCount(const OrtSession& session, size_t& out);
void SessionGetOutputCount(const OrtSession& session, size_t& out);
void SessionGetInputName(const OrtSession& session, size_t index, OrtAllocator& allocator,
                         char*& out);
void SessionGetOutputName(const OrtSession& session, size_t index, OrtAllocator& allocator,
                          char*& out);
void SessionGetInputTypeInfo(const OrtSession& session, size_t index, OrtTypeInfo*& out);
void SessionGetOutputTypeInfo(const OrtSession& session, size_t index, OrtTypeInfo*& out);
void SessionGetMemoryInfoForInputs(const OrtSession& session, const OrtMemoryInfo** out,
                                   size_t count);
void SessionGetMemoryInfoForOutputs(const OrtSession& session, const OrtMemoryInfo** out,
                                    size_t count);
// Always 0.
void SessionGetOverridableInitializerCount(const OrtSession& session, size_t& out);
void SessionGetModelMetadata(const OrtSession& session, OrtModelMetadata*& out);

// Both answer as for a session that does not profile.
void SessionEndProfiling(OrtSession& session, OrtAllocator& allocator, char*& out);
void SessionGetProfilingStartTimeNs(const OrtSession& session, uint64_t& out);

// Each null in `outputs` becomes a new value, unless the run fails.
void Run(OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
         const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
         size_t output_count, OrtValue** outputs);
// The arrays must last until the callback, which owns its status. A session's asynchronous runs
// take turns on one thread.
void RunAsync(OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
              const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
              size_t output_count, OrtValue** outputs, RunAsyncCallbackFn callback, void* context);

}  // namespace strop::ort
