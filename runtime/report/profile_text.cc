#include "runtime/report/profile_text.h"

#include <ratio>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "schema/support/text.h"

namespace strop {
namespace {

constexpr double kGiga = 1e9;
constexpr size_t kMostListedTensors = 5;
constexpr size_t kMostListedSources = 3;
constexpr size_t kMostNamedNodes = 6;

std::string FormatShare(double share) { return absl::StrFormat("%.1f%%", 100 * share); }
std::string FormatSeconds(double seconds) { return FormatMilliseconds(seconds * std::milli::den); }
std::string FormatSize(size_t bytes) { return FormatBytes(static_cast<int64_t>(bytes)); }

// "231M".
std::string FormatOperations(double count) {
  constexpr double kThousand = 1000;
  for (const char* suffix : {"", "k", "M", "G"}) {
    if (count < kThousand - 0.5) return absl::StrFormat("%.3g%s", count, suffix);
    count /= kThousand;
  }
  return absl::StrFormat("%.3gT", count);
}

// Its name, and the other nodes of the source model that it stands for.
std::string NameWithSources(const StepInfo& step) {
  std::string text = Printable(step.name);
  size_t others = 0;
  for (const std::string& source : step.sources) {
    if (source != step.name && ++others <= kMostListedSources) text += " + " + Printable(source);
  }
  return others > kMostListedSources
             ? absl::StrCat(text, " + ", others - kMostListedSources, " more")
             : text;
}

std::string NodeTimesToText(const Diagnosis& diagnosis) {
  TextTable rows = {
      {"time", "share", "operations", "bytes", "of limit", "op", "kernel", "layout", "name"}};
  int idle = 0;
  for (const PlannedNode& node : diagnosis.evidence.nodes) {
    if (node.seconds == 0) {
      ++idle;
      continue;
    }
    const StepInfo step = DescribeStep(*node.step);
    const Work work = WorkOf(*node.step);
    const Bound bound = BoundOf(work, diagnosis.evidence.profile->machine);
    rows.push_back({FormatSeconds(node.seconds) +
                        (node.calls != 1 ? absl::StrFormat(" in %.4g calls", node.calls) : ""),
                    FormatShare(diagnosis.ShareOf(node.seconds)), FormatOperations(work.operations),
                    FormatBytes(static_cast<int64_t>(work.bytes)),
                    absl::StrFormat("%.0f%% %s", 100 * bound.seconds * node.calls / node.seconds,
                                    bound.by_compute ? "compute" : "memory"),
                    step.op, step.kernel,
                    ConvertsLayout(*node.step)
                        ? absl::StrCat(step.input_layout, " -> ", step.layout)
                        : step.layout,
                    NameWithSources(step)});
  }
  return absl::StrCat("nodes",
                      idle > 0 ? absl::StrCat(", without ", idle, " that take no time") : "", ":\n",
                      FormatTable(rows));
}

std::string OperatorTimesToText(const Diagnosis& diagnosis) {
  TextTable rows;
  for (const OperatorTotal& total : diagnosis.TotalsByOperator()) {
    if (total.seconds == 0) continue;
    rows.push_back({FormatSeconds(total.seconds), FormatShare(diagnosis.ShareOf(total.seconds)),
                    total.op, Counted(total.count, "node")});
  }
  return "operators:\n" + FormatTable(rows);
}

std::string ArenaToText(const Diagnosis& diagnosis) {
  const ArenaUse& arena = diagnosis.arena;
  if (arena.blocks.empty()) return "memory: the model needs no arena\n";
  const int peak = arena.PeakNode();
  const std::vector<ArenaBlock> alive = arena.AliveAt(peak);
  TextTable rows;
  for (const ArenaBlock& block : absl::MakeConstSpan(alive).subspan(0, kMostListedTensors)) {
    rows.push_back(
        {FormatSize(block.size), absl::StrCat(block.is_scratch ? "scratch of " : "output of ",
                                              Quoted(diagnosis.evidence.step(block.node).name))});
  }
  if (rows.size() < alive.size())
    rows.push_back({"", absl::StrCat(alive.size() - rows.size(), " more")});
  return absl::StrCat("memory: the arena is ", FormatSize(arena.bytes), "; at its peak, in ",
                      Quoted(diagnosis.evidence.step(peak).name), ", it holds ",
                      FormatSize(arena.live_bytes[peak]), ":\n", FormatTable(rows));
}

std::string LoadTimesToText(const Diagnosis& diagnosis) {
  TextTable rows;
  double seconds = 0;
  for (const LoadPhase& phase : diagnosis.load) {
    rows.push_back({FormatSeconds(phase.seconds), phase.description});
    seconds += phase.seconds;
  }
  return absl::StrCat("first result: ", FormatSeconds(seconds), "\n", FormatTable(rows));
}

std::string BindingToText(const Diagnosis& diagnosis) {
  if (diagnosis.binding_seconds == 0) return "";
  return absl::StrCat(
      "binding: ", FormatSeconds(diagnosis.binding_seconds), " at each new size, or ",
      FormatShare(diagnosis.binding_seconds / diagnosis.evidence.profile->run_seconds),
      " of a run\n");
}

std::string RunTimeToText(const Diagnosis& diagnosis) {
  const Measurements& profile = *diagnosis.evidence.profile;
  std::string text = absl::StrFormat("machine: %s; %.0f GFLOP/s", Printable(profile.machine.cpu),
                                     profile.machine.operations_per_second / kGiga);
  for (const MachineLimits::Bandwidth& level : profile.machine.bandwidths) {
    absl::StrAppendFormat(&text, "; %.0f GB/s within %s", level.bytes_per_second / kGiga,
                          FormatSize(level.working_set_bytes));
  }
  return absl::StrCat(text, "\nrun: ", FormatSeconds(profile.run_seconds), ", the median of ",
                      Counted(diagnosis.runs, "run"), " on ",
                      Counted(diagnosis.evidence.threads_used, "thread"), "; its nodes add up to ",
                      FormatSeconds(diagnosis.node_seconds), "\n", BindingToText(diagnosis));
}

std::string ListNodes(const Evidence& evidence, absl::Span<const int> nodes) {
  const absl::Span<const int> named = nodes.subspan(0, kMostNamedNodes);
  std::string text = absl::StrJoin(
      named, ", ", [&](std::string* list, int node) { *list += Quoted(evidence.step(node).name); });
  if (named.size() < nodes.size())
    absl::StrAppend(&text, " and ", nodes.size() - named.size(), " more");
  return text;
}

std::string FindingToText(const Evidence& evidence, const Finding& finding) {
  const bool acts = !finding.action.empty();
  std::string text = "  " + finding.rule;
  if (evidence.profile) {
    absl::StrAppend(&text, ": ", FormatSeconds(finding.seconds), acts ? " saved (" : " at stake (",
                    FormatShare(finding.seconds / evidence.profile->run_seconds), ")");
  }
  absl::StrAppend(&text, "\n    why:   ", finding.reason, "\n");
  if (acts) absl::StrAppend(&text, "    do:    ", finding.action, "\n");
  if (!finding.nodes.empty()) {
    absl::StrAppend(&text, "    nodes: ", ListNodes(evidence, finding.nodes), "\n");
  }
  return text;
}

}  // namespace

std::string AdviceToText(const Diagnosis& diagnosis) {
  std::string advice;
  std::string others;
  for (const Finding& finding : diagnosis.advice) {
    (finding.action.empty() ? others : advice) += FindingToText(diagnosis.evidence, finding);
  }
  return absl::StrCat(advice.empty() ? "advice: none\n" : "advice:\n", advice,
                      others.empty() ? "" : "other findings:\n", others);
}

std::string ProfileToText(const Diagnosis& diagnosis) {
  return absl::StrCat(NodeTimesToText(diagnosis), OperatorTimesToText(diagnosis),
                      ArenaToText(diagnosis), LoadTimesToText(diagnosis), RunTimeToText(diagnosis),
                      AdviceToText(diagnosis));
}

}  // namespace strop
