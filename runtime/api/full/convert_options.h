#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/conversion/convert_model.h"
#include "strop/strop.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is the C API's.
struct strop_convert_options {
  // Without `quantization`, which is made from the fields below for each conversion.
  strop::ConversionSettings settings;
  // Null unless the model is to be quantized.
  strop_sample_callback samples = nullptr;
  void* samples_context = nullptr;
  size_t sample_count = 0;
  std::set<std::string> keep_float;
};

namespace strop::api {

// What strop_convert_options_add_target accepts.
std::vector<std::string> TargetNames();

// `cache` may be null.
absl::StatusOr<TuningSettings> TuningSettingsFrom(const char* cache, double seconds);

}  // namespace strop::api
