// Warnings that do not stop the work. They go to standard error unless a sink is set.
#pragma once

#include <functional>
#include <string>

namespace strop {

using LogSink = std::function<void(const std::string& message)>;

// Process-wide. An empty sink restores the default. Calls to the sink never overlap.
void SetLogSink(LogSink sink);

void Warn(const std::string& message);

}  // namespace strop
