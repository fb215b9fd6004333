#include "runtime/conversion/convert_model.h"

#include <optional>

#include "optimizer/lowering/stored_plans.h"
#include "runtime/conversion/destination.h"
#include "runtime/diagnosis/inspection.h"
#include "runtime/tuning/make_plans.h"
#include "schema/formats/strop/writer/writer.h"
#include "schema/os/path.h"
#include "schema/support/log.h"
#include "schema/support/text.h"

namespace strop {
namespace {

struct PlansToStore {
  std::vector<StoredPlan> plans;
  // The tuner's part of the report; null if it did not run.
  Json tuning;
};

// Unless it keeps the file, loading frees the steps and packed weights of other machines' plans.
void DropEmptiedPlans(std::vector<StoredPlan>& plans, const LoadRecord& source) {
  if (source.options.keeps_file) return;
  const auto dropped = static_cast<int64_t>(std::erase_if(
      plans, [](const StoredPlan& plan) { return plan.steps.empty() && !SuitsThisMachine(plan); }));
  if (dropped == 0) return;
  Warn(absl::StrCat("leaving out ", Counted(dropped, "stored plan"),
                    " for other CPUs, which only a mapped or borrowed model keeps"));
}

// The model's own plans, with the new ones added.
absl::StatusOr<PlansToStore> MakePlans(const SampleCall& call, const LoadRecord& source,
                                       const ConversionSettings& settings,
                                       ProgressReporter& progress) {
  PlansToStore made;
  if (call.model->plans != nullptr) made.plans = *call.model->plans;
  const auto add = [&](absl::StatusOr<std::vector<StoredPlan>> plans) {
    if (!plans.ok()) return source.NamingFile(plans.status());
    MergePlans(*std::move(plans), made.plans);
    return absl::OkStatus();
  };
  std::vector<PlannedStage> stages;
  if (settings.tuning) {
    STROP_ASSIGN_OR_RETURN(TuningOutcome outcome,
                           TuneToCache(call, source, *settings.tuning, progress));
    made.tuning = TuningToJson(outcome);
    STROP_RETURN_IF_ERROR(
        add(MakeTunedPlans(*call.model, outcome.stages, outcome.options, call.threads)));
    stages = std::move(outcome.stages);
  } else {
    STROP_ASSIGN_OR_RETURN(DryRun dry_run, source.NamingFile(DryRun::Of(call)));
    stages = std::move(dry_run).TakeStages();
  }
  // The stages in the precision that this machine does not use, if f16 divides it from a class.
  std::optional<std::vector<PlannedStage>> other_stages;
  const Precision here = PrecisionOn(HostTarget(), call.precision, std::nullopt);
  size_t done = 0;
  for (const std::string& name : CpuClassNames()) {
    if (!settings.targets.contains(name)) continue;
    STROP_ASSIGN_OR_RETURN(const Target target, TargetOfClass(name));
    const Precision there = PrecisionOn(target, call.precision, std::nullopt);
    if (there != here && !other_stages) {
      SampleCall other_call = call;
      other_call.precision = there;
      STROP_ASSIGN_OR_RETURN(DryRun dry_run,
                             source.NamingFile(DryRun::Of(other_call, {.emulates_f16 = true})));
      other_stages = std::move(dry_run).TakeStages();
    }
    STROP_RETURN_IF_ERROR(
        add(MakeTargetPlans(*call.model, there == here ? stages : *other_stages, name)));
    STROP_RETURN_IF_ERROR(progress.Report("planning", ++done, settings.targets.size(), name));
  }
  DropEmptiedPlans(made.plans, source);
  return made;
}

}  // namespace

absl::StatusOr<Json> ConvertModel(SampleCall call, const LoadRecord& source,
                                  const OptimizerReport& rewrites,
                                  const ConversionSettings& settings, const std::string& path,
                                  ProgressReporter& progress) {
  const bool compresses = settings.quantization || settings.weight_type;
  STROP_RETURN_IF_ERROR(CheckSparesSource(source, path, compresses));
  if (compresses || settings.makes_plans()) STROP_RETURN_IF_ERROR(CheckCanWrite(path));
  CompressedModel compressed;
  if (compresses) {
    if (!source.options.optimize) {
      return Invalid("quantizing and shrinking weights need the optimizer, which is turned off");
    }
    STROP_ASSIGN_OR_RETURN(compressed,
                           source.NamingFile(Compress(*call.model, settings.quantization,
                                                      settings.weight_type, progress)));
    if (settings.measures_weights()) {
      STROP_RETURN_IF_ERROR(progress.Report("comparing outputs", 0, 1));
      STROP_RETURN_IF_ERROR(source.NamingFile(
          WithContext(MeasureMovedOutputs(call, compressed), "comparing outputs")));
    }
    STROP_RETURN_IF_ERROR(progress.status());
    call.model = std::make_shared<const ModelDefinition>(std::move(compressed.definition));
  }
  PlansToStore made;
  if (settings.makes_plans()) {
    STROP_ASSIGN_OR_RETURN(made, MakePlans(call, source, settings, progress));
  }
  STROP_RETURN_IF_ERROR(progress.Report("writing", 0, 1));
  STROP_RETURN_IF_ERROR(WriteStrop(*call.model, path, made.plans));
  // The file is written, so the conversion has not failed even if it has gone again.
  const uint64_t bytes = InfoOf(path).size;
  return Json::Object({{"file", path},
                       {"bytes", bytes},
                       {"optimizer", RewritesToJson(rewrites)},
                       {"quantizer", compressed.quantizer},
                       {"shrunk_weights", compressed.shrunk_weights},
                       {"moved_outputs", compressed.moved_outputs},
                       {"tuning", made.tuning},
                       {"plan_count", made.plans.size()}});
}

}  // namespace strop
