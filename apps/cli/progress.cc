#include "apps/cli/progress.h"

#include "absl/strings/str_format.h"

#include "schema/os/standard_streams.h"

namespace strop::cli {

bool ProgressPrinter::operator()(const Progress& progress) {
  constexpr double kQuietMilliseconds = 1000;
  const absl::string_view stage = progress.stage;
  // These two stages print no progress, as the results say what they did.
  if (stage == "planning" || stage == "writing") return true;
  if (stage == "tuning") {
    WriteErrorLine(
        "tuning ",
        absl::StrFormat("%d/%d %s", progress.done, progress.total, progress.detail).c_str());
  } else if (progress.done == progress.total || quiet_.Milliseconds() >= kQuietMilliseconds) {
    quiet_ = {};
    WriteErrorLine("strop: ",
                   absl::StrFormat("%s: %d of %d", stage, progress.done, progress.total).c_str());
  }
  return true;
}

}  // namespace strop::cli
