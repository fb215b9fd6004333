#include "apps/drop_in/onnxruntime/run_options.h"

#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {

struct Termination {
  std::mutex mutex;
  bool is_set = false;
  std::vector<strop_session*> running;
  // Those that were running when the flag was set, and have not returned yet.
  std::vector<strop_session*> stopping;
};

namespace {

constexpr std::chrono::milliseconds kCancelInterval(1);

[[noreturn]] void FailAsTerminated() {
  Fail(OrtErrorCode::kFail, "the run was stopped: the terminate flag is set");
}

// strop_session_cancel misses a run that is just about to start, so it has to be repeated.
void CancelUntilStopped(const std::shared_ptr<Termination>& termination) {
  while (true) {
    std::this_thread::sleep_for(kCancelInterval);
    const std::lock_guard lock(termination->mutex);
    if (termination->stopping.empty()) return;
    for (strop_session* session : termination->stopping) strop_session_cancel(session);
  }
}

}  // namespace

void RunUnlessTerminated(Session& session, Termination* termination) {
  if (termination == nullptr) return session.Run();
  std::unique_lock lock(termination->mutex);
  if (termination->is_set) FailAsTerminated();
  termination->running.push_back(session.get());
  lock.unlock();
  const strop_status status = strop_session_run(session.get());
  lock.lock();
  std::erase(termination->running, session.get());
  std::erase(termination->stopping, session.get());
  lock.unlock();
  if (status == STROP_ERROR_CANCELLED) FailAsTerminated();
  if (status != STROP_OK) throw Error(status, strop_last_error());
}

void CreateRunOptions(OrtRunOptions*& out) {
  out = new OrtRunOptions{std::make_shared<Termination>()};
}

void RunOptionsSetTerminate(OrtRunOptions& options) {
  Termination& termination = *options.termination;
  const std::lock_guard lock(termination.mutex);
  termination.is_set = true;
  for (strop_session* session : termination.running) strop_session_cancel(session);
  if (termination.stopping.empty() && !termination.running.empty()) {
    std::thread(CancelUntilStopped, options.termination).detach();
  }
  termination.stopping = termination.running;
}

void RunOptionsUnsetTerminate(OrtRunOptions& options) {
  const std::lock_guard lock(options.termination->mutex);
  options.termination->is_set = false;
}

void RunOptionsSetRunLogVerbosityLevel(OrtRunOptions& options, int level) {
  options.log_verbosity = level;
}

void RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions& options, int& out) {
  out = options.log_verbosity;
}

void RunOptionsSetRunLogSeverityLevel(OrtRunOptions& options, int level) {
  options.log_severity = level;
}

void RunOptionsGetRunLogSeverityLevel(const OrtRunOptions& options, int& out) {
  out = options.log_severity;
}

void RunOptionsSetRunTag(OrtRunOptions& options, const char* tag) {
  if (tag != nullptr) options.tag = tag;
}

void RunOptionsGetRunTag(const OrtRunOptions& options, const char*& out) {
  out = options.tag.c_str();
}

void AddRunConfigEntry(OrtRunOptions& options, std::string_view key, std::string_view value) {
  SetConfigEntry(options.entries, key, value);
}

const char* GetRunConfigEntry(const OrtRunOptions* options, const char* key) noexcept {
  return key != nullptr ? Lookup(options->entries, key) : nullptr;
}

}  // namespace strop::ort
