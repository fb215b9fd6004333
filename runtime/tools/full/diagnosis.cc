
#include "runtime/api/full/profile.h"
#include "runtime/api/handles.h"
#include "runtime/diagnosis/compare_models.h"
#include "runtime/diagnosis/port_pairs.h"
#include "runtime/diagnosis/profile_json.h"
#include "runtime/report/comparison.h"
#include "runtime/report/dot.h"
#include "runtime/report/model_comparison.h"
#include "runtime/report/page.h"
#include "runtime/report/profile_text.h"
#include "runtime/tools/tools.h"
#include "schema/formats/read_model.h"
#include "schema/os/file.h"
#include "schema/os/path.h"

namespace strop::tools {
namespace {

absl::Status WriteText(const std::string& path, const std::string& text) {
  return WriteFileAtomically(path, [&](ByteSink write) { return write(text); });
}

// The web page takes its title and the graph before optimizing from `source`.
absl::Status WriteFiles(const DiagnosisFiles& files, const ProfiledModel& source,
                        const Diagnosis& diagnosis, std::vector<std::string>& notes) {
  if (!files.trace.empty()) {
    STROP_RETURN_IF_ERROR(WriteText(files.trace, TraceToJson(diagnosis).ToCompactText()));
  }
  if (!files.dot.empty()) STROP_RETURN_IF_ERROR(WriteText(files.dot, ToDot(DrawPlan(diagnosis))));
  if (files.report.empty()) return absl::OkStatus();
  const std::string title(FileNameOf(source.record.path));
  STROP_ASSIGN_OR_RETURN(const ReportPage page, MakeReportPage(title, source, diagnosis));
  if (!page.graph_problem.empty()) {
    notes.push_back("the report leaves out a graph: " + page.graph_problem);
  }
  return WriteText(files.report, page.html);
}

absl::StatusOr<ComparisonReport> ReportOf(const ProfiledModel& profiled,
                                          absl::StatusOr<Comparison> comparison) {
  STROP_RETURN_IF_ERROR(profiled.record.NamingFile(comparison.status()));
  return ComparisonReport{ComparisonToJson(*comparison), ComparisonToText(*comparison),
                          std::move(comparison->unmatched)};
}

}  // namespace

int MostProfiledRuns() { return kMostProfiledRuns; }

absl::StatusOr<Report> Profile(const strop_session& session, int runs,
                               const DiagnosisFiles& files) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel profiled, api::ProfiledModelOf(session));
  STROP_ASSIGN_OR_RETURN(const Diagnosis diagnosis,
                         profiled.record.NamingFile(strop::Profile(profiled, runs)));
  Report report{ProfileToJson(diagnosis), ProfileToText(diagnosis)};
  STROP_RETURN_IF_ERROR(WriteFiles(files, profiled, diagnosis, report.notes));
  return report;
}

absl::StatusOr<Report> Advise(const strop_session& session, const DiagnosisFiles& files) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel profiled, api::ProfiledModelOf(session));
  STROP_ASSIGN_OR_RETURN(const Diagnosis diagnosis, profiled.record.NamingFile(Examine(profiled)));
  Report report{AdviceToJson(diagnosis), AdviceToText(diagnosis)};
  STROP_RETURN_IF_ERROR(WriteFiles(files, profiled, diagnosis, report.notes));
  return report;
}

absl::StatusOr<std::vector<std::string>> WriteConversionReport(const strop_session& converted,
                                                               const strop_model& source,
                                                               const std::string& path) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel profiled, api::ProfiledModelOf(converted));
  std::vector<std::string> notes;
  absl::StatusOr<Diagnosis> diagnosis = strop::Profile(profiled, /*runs=*/0);
  if (!diagnosis.ok()) {
    notes.push_back(
        absl::StrCat("the report has no times, since a run with made-up inputs failed: ",
                     diagnosis.status().message()));
    diagnosis = Examine(profiled);
  }
  ProfiledModel original = profiled;
  original.record = source.description->record;
  original.settings.shapes = original.record.options.read.input_dims;
  STROP_RETURN_IF_ERROR(original.record.NamingFile(diagnosis.status()));
  STROP_RETURN_IF_ERROR(WriteFiles({.report = path}, original, *diagnosis, notes));
  return notes;
}

absl::StatusOr<ComparisonReport> CompareWithOptions(const strop_session& session,
                                                    const strop_options& baseline,
                                                    std::optional<double> tolerance) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel profiled, api::ProfiledModelOf(session));
  return ReportOf(profiled, CompareWithSettings(profiled, api::SettingsOf(baseline), tolerance));
}

absl::StatusOr<ComparisonReport> CompareWithTensors(const strop_session& session,
                                                    const std::map<std::string, Tensor>& expected,
                                                    std::optional<double> tolerance) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel profiled, api::ProfiledModelOf(session));
  return ReportOf(profiled, strop::CompareWithTensors(profiled, expected, tolerance));
}

bool BeginsLikeModel(absl::string_view file) { return CheckModelStart(file).ok(); }

absl::StatusOr<ComparisonReport> CompareWithModel(const strop_session& session,
                                                  strop_session& other,
                                                  std::optional<double> tolerance) {
  STROP_ASSIGN_OR_RETURN(const ProfiledModel first, api::ProfiledModelOf(session));
  STROP_RETURN_IF_ERROR(
      other.model.description->record.NamingFile(FeedSameInputs(first, other.executor)));
  STROP_ASSIGN_OR_RETURN(const ProfiledModel second, api::ProfiledModelOf(other));
  STROP_ASSIGN_OR_RETURN(const ModelComparison comparison, CompareModels(first, second, tolerance));
  return ComparisonReport{ModelComparisonToJson(comparison), ModelComparisonToText(comparison)};
}

}  // namespace strop::tools
