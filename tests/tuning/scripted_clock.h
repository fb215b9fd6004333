#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "optimizer/tuning/benchmark.h"

namespace strop {

// Time passes only while a kernel is timed, and by as much as the script says.
class ScriptedClock final : public TuningClock {
 public:
  using Script = std::function<double(const Choice&)>;
  explicit ScriptedClock(Script script) : script_(std::move(script)) {}

  double Now() override { return now_; }
  double Time(const Choice& choice, absl::FunctionRef<void()> /*run*/) override {
    timed.push_back(choice.kernel->Name());
    const double seconds = script_(choice);
    now_ += seconds;
    return seconds;
  }

  std::vector<std::string> timed;

 private:
  Script script_;
  double now_ = 0;
};

}  // namespace strop
