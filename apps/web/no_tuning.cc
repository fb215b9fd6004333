// Stands in for the tuner, which the npm package leaves out. It has no option that names a cache.
#include "runtime/api/full/optimizer_options.h"

void strop::api::ApplyTuningCache(const ModelDefinition& /*model*/, strop_options& /*options*/) {}
