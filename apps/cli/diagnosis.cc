#include "apps/cli/diagnosis.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "apps/cli/report/dot.h"
#include "apps/cli/report/report.h"
#include "apps/common/console.h"
#include "runtime/diagnosis/profile_json.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

constexpr size_t kMostNamedNodes = 6;

std::string ListNodes(const Evidence& evidence, absl::Span<const int> nodes) {
  const absl::Span<const int> named = nodes.subspan(0, kMostNamedNodes);
  std::string text = absl::StrJoin(
      named, ", ", [&](std::string* list, int node) { *list += Quoted(evidence.step(node).name); });
  if (named.size() < nodes.size())
    absl::StrAppend(&text, " and ", nodes.size() - named.size(), " more");
  return text;
}

bool IsSameFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path whole = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && whole == fs::weakly_canonical(fs::absolute(b, error), error);
}

void WriteText(const std::string& path, const std::string& text) {
  OrThrow(WriteFileAtomically(path, [&](ByteSink write) { return write(text); }));
}

}  // namespace

std::string FormatShare(double share) { return absl::StrFormat("%.1f%%", 100 * share); }

std::string AdviceToText(const Diagnosis& diagnosis) {
  if (diagnosis.advice.empty()) return "advice: none\n";
  const Evidence& evidence = diagnosis.evidence;
  std::string text = "advice:\n";
  for (const Finding& finding : diagnosis.advice) {
    absl::StrAppend(&text, "  ", finding.rule);
    if (evidence.profile) {
      absl::StrAppend(&text, ": ", FormatMilliseconds(finding.seconds * std::milli::den),
                      " at stake (", FormatShare(finding.seconds / evidence.profile->run_seconds),
                      ")");
    }
    absl::StrAppend(&text, "\n    why:   ", finding.reason, "\n    do:    ", finding.action, "\n");
    if (!finding.nodes.empty()) {
      absl::StrAppend(&text, "    nodes: ", ListNodes(evidence, finding.nodes), "\n");
    }
  }
  return text;
}

void CheckDiagnosisFiles(const Arguments& arguments) {
  std::vector<std::string> taken = arguments.inputs.files;
  taken.insert(taken.end(), {arguments.model.path, arguments.output});
  for (const std::string& pair : arguments.inputs.named_files) {
    taken.push_back(pair.substr(pair.find('=') + 1));
  }
  const DiagnosisArguments& files = arguments.diagnosis;
  for (const std::string& path : {files.report, files.trace, files.dot}) {
    if (path.empty()) continue;
    if (std::ranges::any_of(taken,
                            [&](const std::string& other) { return IsSameFile(path, other); })) {
      Refuse(Printable(path), ": writing it would replace another file of this command");
    }
    taken.push_back(path);
  }
}

void WriteDiagnosisFiles(const Arguments& arguments, const ProfiledModel& source,
                         const Diagnosis& diagnosis) {
  const DiagnosisArguments& files = arguments.diagnosis;
  if (!files.trace.empty()) WriteText(files.trace, TraceToJson(diagnosis).ToCompactText());
  if (!files.dot.empty()) WriteText(files.dot, ToDot(DrawPlan(diagnosis)));
  if (!files.report.empty()) {
    const std::string title = std::filesystem::path(arguments.model.path).filename().string();
    WriteText(files.report, ReportPage(title, source, diagnosis));
  }
}

}  // namespace strop::cli
