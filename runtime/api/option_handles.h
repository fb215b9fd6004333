// What the handles of options hold, in every library.
#pragma once

#include <string>

#include "optimizer/lowering/options.h"
#include "optimizer/lowering/precision.h"
#include "runtime/api/frame.h"
#include "runtime/loader/load.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the C API's.

struct strop_options {
  int threads = 0;
  strop::LoadOptions load = {.keeps_file = false};
  strop::LoweringOptions lowering;
  strop::Precision precision = strop::Precision::kAuto;
  // Empty for none.
  std::string tuning_cache;
};

struct strop_frame_options {
  strop::api::FrameSettings settings;
};

// NOLINTEND(readability-identifier-naming)
