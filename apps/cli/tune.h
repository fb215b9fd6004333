// What `tune` and `convert --tune` share.
#pragma once

#include <memory>
#include <string>

#include "apps/common/commands.h"
#include "runtime/json/json.h"
#include "runtime/tuning/tune_model.h"
#include "strop/strop.hpp"

namespace strop::cli {

// The call that the arguments describe, with missing inputs made up.
SampleCall CallOf(const Model& model, const Arguments& arguments);

// Shows progress on standard error, and adds the results to the cache unless `cache` is empty.
TuningOutcome Tune(const SampleCall& call, const Arguments& arguments, const std::string& cache);

std::string TuningToText(const TuningOutcome& outcome);
Json TuningToJson(const TuningOutcome& outcome);

}  // namespace strop::cli
