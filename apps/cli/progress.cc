#include "apps/cli/progress.h"

#include <cstdio>

#include "absl/strings/str_format.h"

namespace strop::cli {

bool ProgressPrinter::operator()(const Progress& progress) {
  constexpr double kQuietMilliseconds = 1000;
  const absl::string_view stage = progress.stage;
  // These two stages print no progress, as the results say what they did.
  if (stage == "planning" || stage == "writing") return true;
  if (stage == "tuning") {
    absl::FPrintF(stderr, "tuning %d/%d %s\n", progress.done, progress.total, progress.detail);
  } else if (progress.done == progress.total || quiet_.Milliseconds() >= kQuietMilliseconds) {
    quiet_ = {};
    absl::FPrintF(stderr, "strop: %s: %d of %d\n", stage, progress.done, progress.total);
  }
  return true;
}

}  // namespace strop::cli
