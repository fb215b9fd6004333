#include "schema/support/log.h"

#include <mutex>
#include <utility>

#include "schema/os/standard_streams.h"

namespace strop {
namespace {

struct Log {
  // Recursive, because a sink may call back into Strop.
  std::recursive_mutex mutex;
  LogSink sink;
};

Log& TheLog() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void SetLogSink(LogSink sink) {
  const std::lock_guard lock(TheLog().mutex);
  TheLog().sink = std::move(sink);
}

void Warn(const std::string& message) {
  const std::lock_guard lock(TheLog().mutex);
  if (const LogSink sink = TheLog().sink) {
    sink(message);
  } else {
    WriteErrorLine("strop: warning: ", message.c_str());
  }
}

}  // namespace strop
