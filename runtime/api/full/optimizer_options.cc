// The options that need the passes or the tuner, which the run-only library lacks.
#include "runtime/api/full/optimizer_options.h"

#include "optimizer/tuning/cache_file.h"
#include "runtime/api/boundary.h"
#include "runtime/api/options.h"

void strop::api::ApplyTuningCache(const ModelDefinition& model, strop_options& options) {
  if (options.tuning_cache.empty()) return;
  options.lowering.measured = std::make_shared<TunedChoices>(ReadTuningCache(options.tuning_cache),
                                                             PlaceOfWeights(WeightTraffic(model)));
}

strop_status strop_options_set_tuning_cache(strop_options* options, const char* path) {
  return strop::api::Guarded({{options, "options handle"}, {path, "path"}}, [&] {
    options->tuning_cache = path;
    return absl::OkStatus();
  });
}

strop_status strop_options_disable_pass(strop_options* options, const char* name) {
  return strop::api::Guarded({{options, "options handle"}, {name, "name"}}, [&] {
    STROP_RETURN_IF_ERROR(strop::api::CheckChoice("pass", name, strop::PassNames()));
    options->load.optimizer.disabled_passes.insert(name);
    return absl::OkStatus();
  });
}
