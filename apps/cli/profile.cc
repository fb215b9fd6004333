#include "apps/cli/diagnosis_files.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"

namespace strop::cli {

void ProfileCommand(const Arguments& arguments) {
  const tools::DiagnosisFiles files = DiagnosisFilesOf(arguments);
  const Model model = OpenModel(arguments.model);
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  tools::Report report = OrThrow(tools::Profile(*session.get(), arguments.runs, files));
  for (const std::string& note : report.notes) Note(note);
  report.json.Set("inputs", inputs.ToJson());
  PrintResults(arguments.model.json ? report.json.ToText() : inputs.ToText() + report.text);
}

}  // namespace strop::cli
