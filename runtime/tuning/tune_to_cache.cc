#include "runtime/tuning/tune_to_cache.h"

#include <ratio>

#include "optimizer/tuning/cache_file.h"
#include "schema/os/folder.h"
#include "schema/os/path.h"
#include "schema/support/text.h"

namespace strop {
namespace {

double InMilliseconds(double seconds) { return seconds * std::milli::den; }

// The node, the default kernel's time and, if another kernel was faster, that one's.
std::string DescribeTimes(const TuningProgress& progress) {
  const auto describe = [](const KernelTime& time) {
    return absl::StrCat(time.kernel, " ", FormatMilliseconds(InMilliseconds(time.seconds)));
  };
  return absl::StrCat(Quoted(progress.node), ": ", describe(progress.usual),
                      progress.fastest.is_default ? "" : ", " + describe(progress.fastest));
}

// Writes the cache before reading it, so that a path that cannot be written fails before the work.
absl::StatusOr<TuningResults> OpenTuningCache(const std::string& cache, const LoadRecord& source) {
  if (IsSameFile(source.path, cache)) {
    return Invalid(Printable(cache), ": the tuning cache would replace the model itself");
  }
  STROP_RETURN_IF_ERROR(CreateFolder(FolderOf(cache)));
  STROP_RETURN_IF_ERROR(AddToTuningCache(cache, {}));
  return ReadTuningCache(cache);
}

}  // namespace

absl::StatusOr<TuningOutcome> TuneToCache(const SampleCall& call, const LoadRecord& source,
                                          const TuningSettings& settings,
                                          ProgressReporter& progress) {
  TuningRequest request{.budget_seconds = settings.budget_seconds};
  request.report = [&](const TuningProgress& step) {
    return progress.Report("tuning", step.done, step.total, DescribeTimes(step));
  };
  const std::string& cache = settings.cache;
  if (!cache.empty()) {
    STROP_ASSIGN_OR_RETURN(request.known, OpenTuningCache(cache, source));
  }
  TuningClock clock;
  STROP_ASSIGN_OR_RETURN(TuningOutcome outcome, source.NamingFile(TuneModel(call, request, clock)));
  if (!cache.empty()) STROP_RETURN_IF_ERROR(AddToTuningCache(cache, outcome.results));
  return outcome;
}

Json TuningToJson(const TuningOutcome& outcome) {
  return Json::Object({{"layers", outcome.problem_count},
                       {"tuned_layers", outcome.tuned_count},
                       {"changed_nodes", outcome.changed_count},
                       {"untuned_ms", InMilliseconds(outcome.untuned_seconds)},
                       {"tuned_ms", InMilliseconds(outcome.tuned_seconds)}});
}

}  // namespace strop
