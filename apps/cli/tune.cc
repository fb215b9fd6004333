#include "apps/cli/tune.h"

#include <cstdio>
#include <filesystem>
#include <ratio>

#include "absl/strings/str_format.h"

#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "optimizer/tuning/cache_file.h"

namespace strop::cli {
namespace {

double InMilliseconds(double seconds) { return seconds * std::milli::den; }

void ShowProgress(const TuningProgress& progress) {
  const auto describe = [](const KernelTime& time) {
    return absl::StrCat(time.kernel, " ", FormatMilliseconds(InMilliseconds(time.seconds)));
  };
  absl::FPrintF(stderr, "tuning %d/%d %s: %s%s\n", progress.done, progress.total,
                Quoted(progress.node), describe(progress.usual),
                progress.fastest.is_default ? "" : ", " + describe(progress.fastest));
}

}  // namespace

SampleCall CallOf(const Model& model, const Arguments& arguments) {
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const CompiledModel& compiled = *model.get()->compiled;
  return {.model = compiled.shared_definition(),
          .precision = compiled.precision(),
          .signature = session.get()->signature_index,
          .inputs = inputs.ToTensors(session),
          .threads = session.get()->executor.threads()};
}

TuningOutcome Tune(const SampleCall& call, const Arguments& arguments, const std::string& cache) {
  TuningRequest request{.budget_seconds = arguments.tuning.budget_seconds, .report = ShowProgress};
  if (!cache.empty()) {
    if (std::error_code absent; std::filesystem::equivalent(arguments.model.path, cache, absent)) {
      Refuse(Printable(cache), ": the tuning cache would replace the model itself");
    }
    // A cache that cannot be written is better known before the work than after.
    const std::filesystem::path folder = std::filesystem::path(cache).parent_path();
    if (!folder.empty()) CreateFolder(folder);
    OrThrow(AddToTuningCache(cache, {}));
    request.known = ReadTuningCache(cache);
  }
  TuningClock clock;
  TuningOutcome outcome;
  Concerning(arguments.model.path, [&] { outcome = OrThrow(TuneModel(call, request, clock)); });
  if (!cache.empty()) OrThrow(AddToTuningCache(cache, outcome.results));
  return outcome;
}

std::string TuningToText(const TuningOutcome& outcome) {
  return absl::StrFormat(
      "tuned %d of %s, which changed %s\na run takes %s, against %s untuned "
      "(%.2f times as fast)\n",
      outcome.tuned_count, Counted(outcome.problem_count, "distinct layer"),
      Counted(outcome.changed_count, "node"),
      FormatMilliseconds(InMilliseconds(outcome.tuned_seconds)),
      FormatMilliseconds(InMilliseconds(outcome.untuned_seconds)),
      outcome.untuned_seconds / outcome.tuned_seconds);
}

Json TuningToJson(const TuningOutcome& outcome) {
  return Json::Object({{"layers", outcome.problem_count},
                       {"tuned_layers", outcome.tuned_count},
                       {"changed_nodes", outcome.changed_count},
                       {"untuned_ms", InMilliseconds(outcome.untuned_seconds)},
                       {"tuned_ms", InMilliseconds(outcome.tuned_seconds)}});
}

void TuneCommand(const Arguments& arguments) {
  const std::string cache = arguments.model.tuning_cache.value_or(DefaultTuningCache());
  if (cache.empty()) Refuse("there is no tuning cache to fill; name one with --tuning-cache");
  const Model model = OpenModelUntuned(arguments.model);
  const TuningOutcome outcome = Tune(CallOf(model, arguments), arguments, cache);
  PrintResults(arguments.model.json
                   ? Json::Object({{"cache", cache}, {"tuning", TuningToJson(outcome)}}).ToText()
                   : absl::StrCat(TuningToText(outcome), "wrote ", Printable(cache), "\n"));
}

}  // namespace strop::cli
