#pragma once

#include <cstdint>

#include "optimizer/lowering/options.h"
#include "runtime/loader/load.h"

namespace strop::fuzz {

// Loads a model, and plans and runs each signature once on inputs made from `seed`, which also
// picks the options. Returns the first error. It keeps to a few megabytes and milliseconds.
absl::Status Exercise(const Bytes& file, uint32_t seed);

// The second half of that.
absl::Status RunEachSignature(ModelDefinition model, const LoweringOptions& options, uint32_t seed);

// Loads and runs it as the replay-only library does.
absl::Status ExerciseReplay(const Bytes& file, uint32_t seed);

}  // namespace strop::fuzz
