#include <algorithm>
#include <filesystem>
#include <optional>

#include "apps/cli/diagnosis.h"
#include "apps/cli/kernel_list.h"
#include "apps/cli/quantize.h"
#include "apps/cli/rewrites.h"
#include "apps/cli/tune.h"
#include "apps/common/commands.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "runtime/api/full/profile.h"
#include "runtime/tuning/make_plans.h"
#include "schema/formats/strop/writer/writer.h"

namespace strop::cli {
namespace {

// Profiles the model as it was written, on made-up inputs. The advisor does better with the source,
// which is the same model unless it was compressed or has plans.
void ReportOnConversion(const Model& source, bool differs, const Arguments& arguments) {
  std::optional<Model> written;
  if (differs) {
    ModelArguments reopening = arguments.model;
    reopening.path = arguments.output;
    reopening.shapes.clear();
    reopening.dump_folder.clear();
    written = OpenModel(reopening);
  }
  Session session = OpenSession(written ? *written : source, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const ProfiledModel profiled = OrThrow(api::ProfiledModelOf(*session.get()));
  absl::StatusOr<Diagnosis> diagnosis = Profile(profiled, /*runs=*/0);
  if (!diagnosis.ok()) {
    Note(absl::StrCat("the report has no times, since a run with made-up inputs failed: ",
                      diagnosis.status().message()));
    diagnosis = Examine(profiled);
  }
  ProfiledModel original = profiled;
  original.record = source.get()->description->record;
  original.settings.shapes = arguments.model.shapes;
  WriteDiagnosisFiles(arguments, original, OrThrow(std::move(diagnosis), arguments.model.path));
}

struct PlansToStore {
  std::vector<StoredPlan> plans;
  // What was done, for people and for --json.
  std::string text;
  Json tuning;
};

// `definition` is what will be written: the model's own, or its compressed form.
PlansToStore MakePlans(const Model& model, const std::shared_ptr<const ModelDefinition>& definition,
                       const Arguments& arguments) {
  PlansToStore made;
  const TuningArguments& wanted = arguments.tuning;
  if (!wanted.tune && wanted.targets.empty()) return made;
  if (definition->plans != nullptr) made.plans = *definition->plans;
  SampleCall call = CallOf(model, arguments);
  call.model = definition;
  TuningOutcome outcome;
  if (wanted.tune) {
    outcome = Tune(call, arguments, arguments.model.tuning_cache.value_or(""));
    made.text = TuningToText(outcome);
    made.tuning = TuningToJson(outcome);
  }
  Concerning(arguments.model.path, [&] {
    if (wanted.tune) {
      MergePlans(OrThrow(MakeTunedPlans(outcome.stages, outcome.options, call.threads)),
                 made.plans);
    } else {
      outcome.stages = OrThrow(DryRun::Of(call)).TakeStages();
    }
    for (const CpuClass& target : CpuClasses()) {
      if (std::ranges::count(wanted.targets, target.name) == 0) continue;
      MergePlans(OrThrow(MakeTargetPlans(outcome.stages, target)), made.plans);
    }
  });
  absl::StrAppend(&made.text, "stored ", Counted(std::ssize(made.plans), "plan"), "\n");
  return made;
}

}  // namespace

void ConvertCommand(const Arguments& arguments) {
  if (std::error_code absent;
      std::filesystem::equivalent(arguments.model.path, arguments.output, absent)) {
    Refuse(Printable(arguments.output), ": the output would replace the model itself");
  }
  CheckDiagnosisFiles(arguments);
  std::optional<KernelListFile> kernel_list;
  if (!arguments.kernel_list.empty()) kernel_list.emplace(arguments);
  const Model model = OpenModelUntuned(arguments.model);
  CompressedModel compressed;
  std::shared_ptr<const ModelDefinition> definition = model.get()->compiled->shared_definition();
  if (!arguments.compression.quantize.empty() || !arguments.compression.weights.empty()) {
    compressed = Compress(model, arguments);
    definition = std::make_shared<const ModelDefinition>(std::move(compressed.definition));
  }
  const PlansToStore made = MakePlans(model, definition, arguments);
  OrThrow(WriteStrop(*definition, arguments.output, made.plans));
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.output));
  if (kernel_list) {
    Concerning(absl::StrCat(arguments.output, " is written, but not its kernel list"),
               [&] { kernel_list->AddWrittenModel(); });
  }
  if (!arguments.diagnosis.report.empty()) {
    Concerning(absl::StrCat(arguments.output, " is written, but not its report"), [&] {
      ReportOnConversion(
          model, !made.plans.empty() || definition != model.get()->compiled->shared_definition(),
          arguments);
    });
  }

  if (arguments.model.json) {
    PrintResults(Json::Object({{"file", arguments.output},
                               {"bytes", bytes},
                               {"optimizer", RewritesToJson(model)},
                               {"quantizer", compressed.quantizer},
                               {"shrunk_weights", compressed.shrunk_weights},
                               {"tuning", made.tuning},
                               {"plan_count", made.plans.size()}})
                     .ToText());
    return;
  }
  PrintResults(absl::StrCat(RewritesToText(model), compressed.text, made.text, "wrote ",
                            Printable(arguments.output), " (", FormatBytes(bytes), ")\n"));
}

}  // namespace strop::cli
