// The session options that have an effect, or that can be read back.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/abi.h"
#include "apps/drop_in/onnxruntime/key_value_pairs.h"
#include "strop/strop.hpp"

namespace strop::ort {

// Sizes for dynamic dimensions.
struct DimensionOverrides {
  std::map<std::string, int64_t> by_name;
  // In lower case.
  std::map<std::string, int64_t> by_denotation;

  bool empty() const { return by_name.empty() && by_denotation.empty(); }
  // The size for one dimension, where `size` is the model's own, or -1.
  int64_t Apply(int64_t size, const std::string& name, std::string_view denotation) const;
};

struct OrtSessionOptions {
  int threads = 0;
  bool shares_threads = false;
  bool optimizes = true;
  DimensionOverrides overrides;
  TextMap entries;
  // Another thread sets it while a session is being created. Clones share it.
  std::shared_ptr<std::atomic<bool>> cancels_load = std::make_shared<std::atomic<bool>>(false);
  // These are only read back.
  ExecutionMode mode = ExecutionMode::kSequential;
  bool has_memory_pattern = true;
};

// All but the overrides, which depend on the model.
Options LoadOptionsFor(const OrtSessionOptions& options, const OrtEnv& env);

void CreateSessionOptions(OrtSessionOptions*& out);
void CloneSessionOptions(const OrtSessionOptions& options, OrtSessionOptions*& out);
void SetIntraOpNumThreads(OrtSessionOptions& options, int threads);
void DisablePerSessionThreads(OrtSessionOptions& options);
void SetSessionGraphOptimizationLevel(OrtSessionOptions& options, GraphOptimizationLevel level);
void AddFreeDimensionOverride(OrtSessionOptions& options, std::string_view denotation,
                              int64_t size);
void AddFreeDimensionOverrideByName(OrtSessionOptions& options, std::string_view name,
                                    int64_t size);
void SessionOptionsSetLoadCancellationFlag(OrtSessionOptions& options, bool cancel);

void SetSessionExecutionMode(OrtSessionOptions& options, ExecutionMode mode);
void GetSessionExecutionMode(const OrtSessionOptions& options, ExecutionMode& out);
void EnableMemPattern(OrtSessionOptions& options);
void DisableMemPattern(OrtSessionOptions& options);
void GetMemPatternEnabled(const OrtSessionOptions& options, int& out);

// Refuses the few entries whose effect a client would miss.
void AddSessionConfigEntry(OrtSessionOptions& options, std::string_view key,
                           std::string_view value);
void HasSessionConfigEntry(const OrtSessionOptions& options, std::string_view key, int& out);
// `size` counts the NUL. It goes in as the buffer's, and comes out as the value's.
void GetSessionConfigEntry(const OrtSessionOptions& options, std::string_view key, char* buffer,
                           size_t& size);
void GetSessionOptionsConfigEntries(const OrtSessionOptions& options, OrtKeyValuePairs*& out);

// These take only an empty path, and only the CPU.
void SetOptimizedModelFilePath(OrtSessionOptions& options, std::string_view path);
void SessionOptionsAppendExecutionProvider(OrtSessionOptions& options, std::string_view name,
                                           const char* const* keys, const char* const* values,
                                           size_t count);

}  // namespace strop::ort
