// The autotuning cache on disk. docs/format.md specifies the file.
#pragma once

#include <string>

#include "optimizer/tuning/results.h"

namespace strop {

// Warns, and gives nothing, if the file is missing, damaged or of a later format.
TuningResults ReadTuningCache(const std::string& path);

// Merges the results into the file, replacing entries with the same keys. Several processes may do
// so at once. A damaged file is kept as PATH.damaged, and one of a later format is refused.
absl::Status AddToTuningCache(const std::string& path, const TuningResults& results);

}  // namespace strop
