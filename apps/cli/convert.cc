#include <filesystem>
#include <optional>

#include "apps/cli/commands.h"
#include "apps/cli/diagnosis.h"
#include "apps/cli/inputs/inputs.h"
#include "apps/cli/open_model.h"
#include "apps/cli/quantize.h"
#include "apps/cli/rewrites.h"
#include "runtime/api/profile.h"
#include "schema/formats/strop/writer.h"

namespace strop::cli {
namespace {

// Profiles the model as it was written, on made-up inputs. The advisor does better with the source,
// which is the same model unless it was compressed.
void ReportOnConversion(const Model& source, bool compressed, const Arguments& arguments) {
  std::optional<Model> written;
  if (compressed) {
    ModelArguments reopening = arguments.model;
    reopening.path = arguments.output;
    reopening.shapes.clear();
    reopening.dump_folder.clear();
    written = OpenModel(reopening);
  }
  Session session = OpenSession(written ? *written : source, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const Subject subject = OrThrow(api::SubjectOf(*session.get()));
  absl::StatusOr<Diagnosis> diagnosis = Profile(subject, /*runs=*/0);
  if (!diagnosis.ok()) {
    Note(absl::StrCat("the report has no times, since a run with made-up inputs failed: ",
                      diagnosis.status().message()));
    diagnosis = Examine(subject);
  }
  Subject original = subject;
  original.record = source.get()->description->record;
  original.settings.shapes = arguments.model.shapes;
  WriteDiagnosisFiles(arguments, original, OrThrow(std::move(diagnosis), arguments.model.path));
}

}  // namespace

void ConvertCommand(const Arguments& arguments) {
  if (std::error_code absent;
      std::filesystem::equivalent(arguments.model.path, arguments.output, absent)) {
    Refuse(Printable(arguments.output), ": the output would replace the model itself");
  }
  CheckDiagnosisFiles(arguments);
  const Model model = OpenModelUntuned(arguments.model);
  CompressedModel compressed;
  if (arguments.compression.quantize.empty() && arguments.compression.weights.empty()) {
    model.Save(arguments.output);
  } else {
    compressed = Compress(model, arguments);
    OrThrow(WriteStrop(compressed.definition, arguments.output));
  }
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.output));
  if (!arguments.diagnosis.report.empty()) {
    Concerning(absl::StrCat(arguments.output, " is written, but not its report"), [&] {
      ReportOnConversion(model, !compressed.definition.signatures.empty(), arguments);
    });
  }

  if (arguments.model.json) {
    PrintResults(Json::Object({{"file", arguments.output},
                               {"bytes", bytes},
                               {"optimizer", RewritesToJson(model)},
                               {"quantizer", compressed.quantizer},
                               {"shrunk_weights", compressed.shrunk_weights}})
                     .ToText());
    return;
  }
  PrintResults(absl::StrCat(RewritesToText(model), compressed.text, "wrote ",
                            Printable(arguments.output), " (", FormatBytes(bytes), ")\n"));
}

}  // namespace strop::cli
