// Loading: the calls that need the importers and the optimizer.
#include <algorithm>

#include "kernels/core/float_mode.h"
#include "kernels/registry.h"
#include "optimizer/lowering/stored_plans.h"
#include "runtime/api/boundary.h"
#include "runtime/api/full/optimizer_options.h"
#include "runtime/api/handles.h"
#include "schema/support/log.h"

namespace strop::api {
namespace {

// Frees the weights that are packed for other machines. Their plans stay, to say why they do not
// apply.
void DropForeignWeights(ModelDefinition& model) {
  if (model.plans == nullptr || std::ranges::all_of(*model.plans, SuitsThisMachine)) return;
  std::vector<StoredPlan> plans = *model.plans;
  for (StoredPlan& plan : plans) {
    if (SuitsThisMachine(plan)) continue;
    plan.steps.clear();
    plan.replay.data.clear();
  }
  model.plans = std::make_shared<const std::vector<StoredPlan>>(std::move(plans));
}

absl::StatusOr<strop_model*> NewModel(
    const strop_options* given, absl::FunctionRef<absl::StatusOr<LoadedModel>(LoadOptions)> load) {
  strop_options options = given != nullptr ? *given : strop_options();
  // The app's own mode would reach the constants that are worked out here.
  const FloatModeScope mode(DefaultFloatMode());
  // The advisor tries such a pass out, which takes the original graph.
  options.load.keeps_file |= !options.load.optimizer.disabled_passes.empty();
  options.load.read.threads = options.threads;
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, load(options.load));
  if (const auto backend = options.lowering.backend; backend && !HasBackend(*backend)) {
    Warn(absl::StrCat("this build has no ", NameOf(*backend), " back end, so others are used"));
  }
  if (!loaded.record.options.keeps_file) DropForeignWeights(loaded.definition);
  ApplyTuningCache(loaded.definition, options);
  return new strop_model(std::move(loaded), options);
}

}  // namespace
}  // namespace strop::api

strop_status strop_model_load_file(const char* path, const strop_options* options,
                                   strop_model** model) {
  return strop::api::Create(model, {{path, "path"}}, [&] {
    return strop::api::NewModel(
        options, [&](strop::LoadOptions load) { return strop::LoadFile(path, std::move(load)); });
  });
}

strop_status strop_model_load_memory(const void* data, size_t size, strop_memory_use use,
                                     const strop_options* options, strop_model** model) {
  return strop::api::Create(model, {{data, "data"}}, [&]() -> absl::StatusOr<strop_model*> {
    STROP_ASSIGN_OR_RETURN(const bool borrow, strop::api::CanBorrow(data, use));
    const auto bytes =
        borrow ? strop::Bytes::Borrow(data, size) : strop::Bytes::PagedCopyOf(data, size);
    return strop::api::NewModel(options, [&](strop::LoadOptions load) {
      load.keeps_file |= borrow;
      return strop::LoadBytes(bytes, std::move(load));
    });
  });
}
