// What `convert` does for --quantize and --weights.
#pragma once

#include <string>

#include "apps/common/commands.h"
#include "runtime/json/json.h"
#include "schema/graph/model_definition.h"
#include "strop/strop.hpp"

namespace strop::cli {

struct CompressedModel {
  ModelDefinition definition;
  // What was done, for people and for --json.
  std::string text;
  Json quantizer;
  int shrunk_weights = 0;
};

CompressedModel Compress(const Model& model, const Arguments& arguments);

}  // namespace strop::cli
