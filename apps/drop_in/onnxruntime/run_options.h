// Run options. Only terminating has an effect; the rest can be read back.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/abi.h"
#include "apps/drop_in/onnxruntime/key_value_pairs.h"
#include "strop/strop.hpp"

namespace strop::ort {

// The flag, and the runs in progress that it concerns.
struct Termination;

struct OrtRunOptions {
  std::shared_ptr<Termination> termination;
  int log_verbosity = 0;
  int log_severity = -1;
  std::string tag;
  TextMap entries;
};

// Runs the session, and fails if the flag is set before the run or during it. Null has no flag.
void RunUnlessTerminated(Session& session, Termination* termination);

void CreateRunOptions(OrtRunOptions*& out);
// From any thread. It does not wait for the runs to end.
void RunOptionsSetTerminate(OrtRunOptions& options);
void RunOptionsUnsetTerminate(OrtRunOptions& options);

void RunOptionsSetRunLogVerbosityLevel(OrtRunOptions& options, int level);
void RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions& options, int& out);
void RunOptionsSetRunLogSeverityLevel(OrtRunOptions& options, int level);
void RunOptionsGetRunLogSeverityLevel(const OrtRunOptions& options, int& out);
void RunOptionsSetRunTag(OrtRunOptions& options, const char* tag);
void RunOptionsGetRunTag(const OrtRunOptions& options, const char*& out);
void AddRunConfigEntry(OrtRunOptions& options, std::string_view key, std::string_view value);
const char* GetRunConfigEntry(const OrtRunOptions* options, const char* key) noexcept;

}  // namespace strop::ort
