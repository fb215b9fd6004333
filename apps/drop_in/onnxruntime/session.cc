#include "apps/drop_in/onnxruntime/session.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "apps/drop_in/common/announce.h"
#include "apps/drop_in/onnxruntime/boundary.h"
#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

constexpr std::string_view kPeer = "ONNX Runtime";

using Loader = std::function<Model(const Options&)>;

// Strop has one code for a file that cannot be parsed and for a graph that is wrong.
OrtErrorCode CodeForInvalidModel(std::string_view message) {
  for (const char* sign : {"the ONNX file is", "it is not a .tflite", "the file is empty"}) {
    if (message.find(sign) != std::string_view::npos) return OrtErrorCode::kInvalidProtobuf;
  }
  return OrtErrorCode::kInvalidGraph;
}

Model LoadModel(const Loader& load, const Options& options) {
  try {
    return load(options);
  } catch (const Error& error) {
    if (error.code() != STROP_ERROR_INVALID) throw;
    Fail(CodeForInvalidModel(error.what()), error.what());
  }
}

// Strop optimizes for an input's shape if all of it is fixed. Which dimensions the overrides name
// is in the file, so that is read once more.
void PinOverriddenShapes(const Loader& load, const DimensionOverrides& overrides,
                         Options& options) {
  const Model model = LoadModel(load, Options().SetOptimize(false));
  for (const PortDescription& input : Describe(model, overrides).inputs.ports) {
    const std::vector<int64_t>& shape = input.type.tensor.shape;
    if (!shape.empty() && std::ranges::min(shape) >= 0) options.PinShape(input.name, shape);
  }
}

OrtSession* NewSession(const OrtEnv& env, const OrtSessionOptions* given, const Loader& load) {
  const OrtSessionOptions options = given != nullptr ? *given : OrtSessionOptions();
  const auto check_cancelled = [&] {
    if (*options.cancels_load) Fail(OrtErrorCode::kModelLoadCanceled, "loading was cancelled");
  };
  check_cancelled();
  Options load_options = LoadOptionsFor(options, env);
  if (!options.overrides.empty()) PinOverriddenShapes(load, options.overrides, load_options);
  Model model = LoadModel(load, load_options);
  check_cancelled();
  ModelDescription description = Describe(model, options.overrides);
  return new OrtSession{Runner(std::move(model), std::move(description))};
}

const PortList& InputsOf(const OrtSession& session) { return session.runner.description().inputs; }

const PortList& OutputsOf(const OrtSession& session) {
  return session.runner.description().outputs;
}

const PortDescription& PortAt(const PortList& list, size_t index) {
  if (index < list.ports.size()) return list.ports[index];
  Fail(OrtErrorCode::kFail, "the index " + std::to_string(index) +
                                " is out of range: the count is " +
                                std::to_string(list.ports.size()));
}

void ListCpuMemory(const PortList& list, std::span<const OrtMemoryInfo*> out) {
  if (out.size() != list.ports.size()) {
    Reject("the count is " + std::to_string(list.ports.size()) + ", not " +
           std::to_string(out.size()));
  }
  std::ranges::fill(out, &CpuMemory());
}

}  // namespace

void CreateSession(const OrtEnv& env, std::string_view path, const OrtSessionOptions* options,
                   OrtSession*& out) {
  out = nullptr;
  out =
      NewSession(env, options, [&](const Options& load) { return Model(std::string(path), load); });
  drop_in::AnnounceModel(kPeer, path, 0);
}

void CreateSessionFromArray(const OrtEnv& env, const void* data, size_t size,
                            const OrtSessionOptions* options, OrtSession*& out) {
  out = nullptr;
  if (data == nullptr || size == 0) Reject("the model has no bytes");
  out = NewSession(env, options,
                   [&](const Options& load) { return Model(data, size, STROP_MEMORY_COPY, load); });
  drop_in::AnnounceModel(kPeer, "", size);
}

void CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer*& out) {
  out = new OrtPrepackedWeightsContainer;
}

void CreateSessionWithPrepackedWeightsContainer(const OrtEnv& env, std::string_view path,
                                                const OrtSessionOptions* options,
                                                OrtPrepackedWeightsContainer* /*container*/,
                                                OrtSession*& out) {
  CreateSession(env, path, options, out);
}

void CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv& env, const void* data, size_t size, const OrtSessionOptions* options,
    OrtPrepackedWeightsContainer* /*container*/, OrtSession*& out) {
  CreateSessionFromArray(env, data, size, options, out);
}

void SessionGetInputCount(const OrtSession& session, size_t& out) {
  out = InputsOf(session).ports.size();
}

void SessionGetOutputCount(const OrtSession& session, size_t& out) {
  out = OutputsOf(session).ports.size();
}

void SessionGetInputName(const OrtSession& session, size_t index, OrtAllocator& allocator,
                         char*& out) {
  out = CopyText(allocator, PortAt(InputsOf(session), index).name).release();
}

void SessionGetOutputName(const OrtSession& session, size_t index, OrtAllocator& allocator,
                          char*& out) {
  out = CopyText(allocator, PortAt(OutputsOf(session), index).name).release();
}

void SessionGetInputTypeInfo(const OrtSession& session, size_t index, OrtTypeInfo*& out) {
  out = new OrtTypeInfo(PortAt(InputsOf(session), index).type);
}

void SessionGetOutputTypeInfo(const OrtSession& session, size_t index, OrtTypeInfo*& out) {
  out = new OrtTypeInfo(PortAt(OutputsOf(session), index).type);
}

void SessionGetMemoryInfoForInputs(const OrtSession& session, const OrtMemoryInfo** out,
                                   size_t count) {
  ListCpuMemory(InputsOf(session), ArrayOf(out, count));
}

void SessionGetMemoryInfoForOutputs(const OrtSession& session, const OrtMemoryInfo** out,
                                    size_t count) {
  ListCpuMemory(OutputsOf(session), ArrayOf(out, count));
}

void SessionGetOverridableInitializerCount(const OrtSession& /*session*/, size_t& out) { out = 0; }

void SessionGetModelMetadata(const OrtSession& session, OrtModelMetadata*& out) {
  out = new OrtModelMetadata(session.runner.description().metadata);
}

void SessionEndProfiling(OrtSession& /*session*/, OrtAllocator& allocator, char*& out) {
  out = CopyText(allocator, "").release();
}

void SessionGetProfilingStartTimeNs(const OrtSession& /*session*/, uint64_t& out) { out = 0; }

void Run(OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
         const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
         size_t output_count, OrtValue** outputs) {
  const ModelDescription& description = session.runner.description();
  std::vector<Feed> feeds;
  feeds.reserve(input_count);
  for (size_t i = 0; i < input_count; ++i) {
    const char* name = ArrayOf(input_names, input_count)[i];
    const size_t input = description.FindInput(name);
    const OrtValue* value = ArrayOf(inputs, input_count)[i];
    if (value == nullptr) Reject("the value of input " + Quoted(name) + " is null");
    feeds.push_back({input, *value});
  }
  std::vector<Fetch> fetches;
  fetches.reserve(output_count);
  for (size_t i = 0; i < output_count; ++i) {
    const size_t output = description.FindOutput(ArrayOf(output_names, output_count)[i]);
    const OrtValue* value = ArrayOf(outputs, output_count)[i];
    fetches.push_back(value != nullptr ? Fetch{output, *value, true} : Fetch{output});
  }
  session.runner.Run(feeds, fetches, options != nullptr ? options->termination.get() : nullptr);
  for (size_t i = 0; i < output_count; ++i) {
    if (outputs[i] == nullptr) outputs[i] = new OrtValue(std::move(fetches[i].value));
  }
}

void RunAsync(OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
              const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
              size_t output_count, OrtValue** outputs, RunAsyncCallbackFn callback, void* context) {
  if (callback == nullptr) RejectNull("RunAsync");
  // The client may release its options before the run starts.
  const OrtRunOptions kept{options != nullptr ? options->termination : nullptr};
  session.async_runs.Add([=, &session] {
    OrtStatus* status = Checked<"RunAsync", Run>::Call(
        &session, &kept, input_names, inputs, input_count, output_names, output_count, outputs);
    callback(context, outputs, status == nullptr ? output_count : 0, status);
  });
}

}  // namespace strop::ort
