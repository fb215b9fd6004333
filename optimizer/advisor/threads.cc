// Advice on threads: more than the process has CPUs for, or more than speed the model up.
#include <algorithm>

#include "optimizer/advisor/checkers.h"

namespace strop {
namespace {

// Doubling the threads must gain this share of a run to count as helping.
constexpr double kLeastGainFromThreads = 0.05;

Settings OnThreads(const Evidence& evidence, int threads) {
  Settings settings = evidence.settings;
  settings.threads = threads;
  return settings;
}

}  // namespace

Findings CheckThreads(const Evidence& evidence) {
  const int used = evidence.threads_used;
  const int cpus = evidence.usable_cpus;
  if (used > cpus) {
    // The cost model takes every thread to have a core.
    const std::optional<double> saved =
        evidence.profile ? evidence.profile->try_settings(OnThreads(evidence, cpus))
                         : evidence.NodeSeconds() * (used - cpus) / used;
    if (!saved || *saved < 0) return {};
    return {
        {.seconds = *saved,
         .reason = absl::StrCat(used, " threads get in each other's way, since the affinity mask ",
                                "and CPU quota let only ", cpus, " run at once."),
         .action = absl::StrCat("Use --threads ", cpus, ".")}};
  }
  if (!evidence.profile) return {};

  Findings findings;
  for (int fewer = used / 2; fewer >= 1; fewer /= 2) {
    const std::optional<double> saved = evidence.profile->try_settings(OnThreads(evidence, fewer));
    const double best = findings.empty() ? 0 : findings.front().seconds;
    const double least = best - kLeastGainFromThreads * evidence.profile->run_seconds;
    if (!saved || *saved < std::max(0.0, least)) break;
    findings = {{.seconds = *saved,
                 .reason = absl::StrCat(used, " threads do not help: the model ran as fast, ",
                                        "or faster, on ", fewer, "."),
                 .action = absl::StrCat("Use --threads ", fewer, ".")}};
  }
  return findings;
}

}  // namespace strop
