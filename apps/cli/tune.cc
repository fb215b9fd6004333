#include "apps/cli/tune.h"

#include "absl/strings/str_format.h"

#include "apps/cli/progress.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"

namespace strop::cli {

std::string TuningToText(const Json& tuning) {
  const double tuned_ms = tuning["tuned_ms"].AsNumber();
  const double untuned_ms = tuning["untuned_ms"].AsNumber();
  return absl::StrFormat(
      "tuned %d of %s, which changed %s\na run takes %s, against %s untuned "
      "(%.2f times as fast)\n",
      tuning["tuned_layers"].AsInteger(), Counted(tuning["layers"].AsInteger(), "distinct layer"),
      Counted(tuning["changed_nodes"].AsInteger(), "node"), FormatMilliseconds(tuned_ms),
      FormatMilliseconds(untuned_ms), untuned_ms / tuned_ms);
}

void TuneCommand(const Arguments& arguments) {
  const std::string cache = arguments.model.tuning_cache.value_or(DefaultTuningCache());
  if (cache.empty()) Refuse("there is no tuning cache to fill; name one with --tuning-cache");
  const Model model = OpenModelUntuned(arguments.model);
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const std::string report =
      session.Tune(cache, arguments.tuning.budget_seconds, ProgressPrinter());
  PrintResults(arguments.model.json ? report
                                    : absl::StrCat(TuningToText(Json::Parse(report)["tuning"]),
                                                   "wrote ", Printable(cache), "\n"));
}

}  // namespace strop::cli
