#include "runtime/api/full/convert_options.h"

#include <cmath>

#include "kernels/core/target.h"
#include "runtime/api/boundary.h"
#include "runtime/api/options.h"

namespace strop::api {

std::vector<std::string> TargetNames() { return CpuClassNames(); }

absl::StatusOr<TuningSettings> TuningSettingsFrom(const char* cache, double seconds) {
  if (!std::isfinite(seconds) || seconds <= 0) {
    return Invalid("the tuning budget ", seconds, " is not a positive number of seconds");
  }
  return TuningSettings{seconds, cache != nullptr ? cache : ""};
}

}  // namespace strop::api

using strop::api::CheckChoice;
using strop::api::Guarded;

strop_status strop_convert_options_create(strop_convert_options** options) {
  return strop::api::Create(options, {}, [] { return new strop_convert_options; });
}

void strop_convert_options_free(strop_convert_options* options) { delete options; }

strop_status strop_convert_options_set_quantize(strop_convert_options* options, const char* type,
                                                size_t sample_count, strop_sample_callback samples,
                                                void* context) {
  return Guarded({{options, "options handle"}, {type, "type"}}, [&] {
    STROP_RETURN_IF_ERROR(CheckChoice("quantized type", type, {"int8"}));
    if (samples == nullptr) return strop::Invalid("the sample callback is null");
    if (sample_count == 0) return strop::Invalid("quantizing needs at least one sample");
    options->samples = samples;
    options->samples_context = context;
    options->sample_count = sample_count;
    return absl::OkStatus();
  });
}

strop_status strop_convert_options_keep_float(strop_convert_options* options, const char* node) {
  return Guarded({{options, "options handle"}, {node, "name"}}, [&] {
    options->keep_float.insert(node);
    return absl::OkStatus();
  });
}

strop_status strop_convert_options_set_weights(strop_convert_options* options, const char* type) {
  return Guarded({{options, "options handle"}, {type, "type"}}, [&] {
    STROP_RETURN_IF_ERROR(CheckChoice("weight type", type, {"f16", "int8", "int4"}));
    using enum strop::WeightType;
    const absl::string_view name = type;
    options->settings.weight_type = name == "f16" ? kF16 : name == "int8" ? kInt8 : kInt4;
    return absl::OkStatus();
  });
}

strop_status strop_convert_options_set_tune(strop_convert_options* options, const char* cache,
                                            double seconds) {
  return Guarded({{options, "options handle"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(options->settings.tuning,
                           strop::api::TuningSettingsFrom(cache, seconds));
    return absl::OkStatus();
  });
}

strop_status strop_convert_options_add_target(strop_convert_options* options, const char* cpu) {
  return Guarded({{options, "options handle"}, {cpu, "name"}}, [&] {
    STROP_RETURN_IF_ERROR(CheckChoice("target", cpu, strop::api::TargetNames()));
    options->settings.targets.insert(cpu);
    return absl::OkStatus();
  });
}
