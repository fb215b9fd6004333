#include "apps/drop_in/onnxruntime/session_options.h"

#include <algorithm>
#include <cstring>

#include "apps/drop_in/onnxruntime/environment.h"
#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

// Strop's own limit.
constexpr int kMostThreads = 1024;

struct RefusedEntry {
  std::string_view key;
  // The value that asks for nothing, as an empty one does.
  std::string_view harmless;
  const char* reason;
};

// The other keys tune ONNX Runtime, or allow it to be less exact.
constexpr RefusedEntry kRefusedEntries[] = {
    {"ep.context_enable", "0", "it writes no EPContext models"},
    {"session.collect_node_memory_stats_to_file", "", "it writes no such file"},
    {"session.disable_cpu_ep_fallback", "0", "it runs on the CPU"},
    {"session.load_model_format", "ONNX", "it does not read .ort files"},
    {"session.model_external_initializers_file_folder_path", "",
     "it looks for external data beside the model's file"},
};

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

}  // namespace

int64_t DimensionOverrides::Apply(int64_t size, const std::string& name,
                                  std::string_view denotation) const {
  const auto apply = [&](const std::map<std::string, int64_t>& sizes, const std::string& key) {
    const auto found = sizes.find(key);
    if (key.empty() || found == sizes.end()) return;
    if (size >= 0 && size != found->second) {
      Reject("the dimension " + Quoted(key) + " is " + std::to_string(size) +
             ", and cannot be overridden with " + std::to_string(found->second));
    }
    size = found->second;
  };
  apply(by_denotation, LowerCase(denotation));
  apply(by_name, name);
  return size;
}

Options LoadOptionsFor(const OrtSessionOptions& options, const OrtEnv& env) {
  Options load;
  load.SetThreads(
      std::clamp(options.shares_threads ? env.threads : options.threads, 0, kMostThreads));
  load.SetOptimize(options.optimizes);
  const char* keeps_qdq = Lookup(options.entries, "session.disable_quant_qdq");
  if (keeps_qdq != nullptr && std::strcmp(keeps_qdq, "1") == 0) {
    load.DisablePass("keep-quantized").DisablePass("fuse-quantized");
  }
  return load;
}

void CreateSessionOptions(OrtSessionOptions*& out) { out = new OrtSessionOptions; }

void CloneSessionOptions(const OrtSessionOptions& options, OrtSessionOptions*& out) {
  out = new OrtSessionOptions(options);
}

void SetIntraOpNumThreads(OrtSessionOptions& options, int threads) { options.threads = threads; }

void DisablePerSessionThreads(OrtSessionOptions& options) { options.shares_threads = true; }

void SetSessionGraphOptimizationLevel(OrtSessionOptions& options, GraphOptimizationLevel level) {
  using enum GraphOptimizationLevel;
  if ((level < kNone || level > kLayout) && level != kAll) {
    Reject(std::to_string(static_cast<int>(level)) + " is not a graph optimization level");
  }
  options.optimizes = level != kNone;
}

void AddFreeDimensionOverride(OrtSessionOptions& options, std::string_view denotation,
                              int64_t size) {
  options.overrides.by_denotation[LowerCase(denotation)] = size;
}

void AddFreeDimensionOverrideByName(OrtSessionOptions& options, std::string_view name,
                                    int64_t size) {
  options.overrides.by_name[std::string(name)] = size;
}

void SessionOptionsSetLoadCancellationFlag(OrtSessionOptions& options, bool cancel) {
  *options.cancels_load = cancel;
}

void SetSessionExecutionMode(OrtSessionOptions& options, ExecutionMode mode) {
  if (mode != ExecutionMode::kSequential && mode != ExecutionMode::kParallel) {
    Reject(std::to_string(static_cast<int>(mode)) + " is not an execution mode");
  }
  options.mode = mode;
}

void GetSessionExecutionMode(const OrtSessionOptions& options, ExecutionMode& out) {
  out = options.mode;
}

void EnableMemPattern(OrtSessionOptions& options) { options.has_memory_pattern = true; }

void DisableMemPattern(OrtSessionOptions& options) { options.has_memory_pattern = false; }

void GetMemPatternEnabled(const OrtSessionOptions& options, int& out) {
  out = options.has_memory_pattern ? 1 : 0;
}

void AddSessionConfigEntry(OrtSessionOptions& options, std::string_view key,
                           std::string_view value) {
  for (const RefusedEntry& refused : kRefusedEntries) {
    if (key != refused.key || value.empty() || value == refused.harmless) continue;
    Fail(OrtErrorCode::kNotImplemented,
         "Strop cannot honour the config entry " + Quoted(key) + ": " + refused.reason);
  }
  SetConfigEntry(options.entries, key, value);
}

void HasSessionConfigEntry(const OrtSessionOptions& options, std::string_view key, int& out) {
  out = options.entries.contains(key) ? 1 : 0;
}

void GetSessionConfigEntry(const OrtSessionOptions& options, std::string_view key, char* buffer,
                           size_t& size) {
  const char* value = Lookup(options.entries, key);
  if (value == nullptr) Reject("there is no config entry " + Quoted(key));
  const size_t capacity = size;
  size = std::strlen(value) + 1;
  if (buffer == nullptr) return;
  if (capacity < size) Reject("the buffer is too small for the config entry " + Quoted(key));
  std::memcpy(buffer, value, size);
}

void GetSessionOptionsConfigEntries(const OrtSessionOptions& options, OrtKeyValuePairs*& out) {
  out = NewKeyValuePairs(options.entries);
}

void SetOptimizedModelFilePath(OrtSessionOptions& /*options*/, std::string_view path) {
  if (path.empty()) return;
  Fail(OrtErrorCode::kNotImplemented,
       "Strop cannot honour SetOptimizedModelFilePath: it writes no ONNX files. `strop convert` "
       "saves an optimized model");
}

void SessionOptionsAppendExecutionProvider(OrtSessionOptions& /*options*/, std::string_view name,
                                           const char* const* /*keys*/,
                                           const char* const* /*values*/, size_t /*count*/) {
  if (name == "CPU" || name == "CPUExecutionProvider") return;
  Reject("Strop runs on the CPU, and has no execution provider " + Quoted(name));
}

}  // namespace strop::ort
