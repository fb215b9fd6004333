// Model loading: from a file of any format to an optimized graph.
#pragma once

#include <optional>
#include <string>

#include "optimizer/passes/optimizer.h"
#include "schema/formats/common/read_options.h"
#include "schema/support/bytes.h"

namespace strop {

struct LoadOptions {
  bool optimize = true;
  OptimizerOptions optimizer;
  // LoadFile overwrites `read.folder`, and both loaders overwrite `read.verifies_weights` and
  // `read.anticipates_passes`.
  ReadOptions read;
  // If unset, a .strop file's weights are verified unless it is mapped.
  std::optional<bool> verifies_weights;
  // Keeps the file's bytes for the model's life, so that tools can load it again, or copy its plans
  // for other CPUs. Otherwise each weight is freed once nothing needs it, as after prepacking.
  bool keeps_file = true;
  // Limits on memory, in bytes, and on the time of a run. 0 means none.
  uint64_t memory_limit = 0;
  double seconds_per_run = 0;
};

// What it takes to load a model again, and how long the first time took.
struct LoadRecord {
  // Empty unless the options keep the file.
  Bytes bytes;
  // Without the observers, which need not outlive the call.
  LoadOptions options;
  double reading_seconds = 0;
  double optimizing_seconds = 0;
  // Empty for a model that was loaded from memory.
  std::string path;

  // Puts the path, if there is one, before an error's message.
  absl::Status NamingFile(const absl::Status& status) const {
    return path.empty() ? status : WithContext(status, Printable(path));
  }
  template <typename T>
  absl::StatusOr<T> NamingFile(absl::StatusOr<T> result) const {
    if (!result.ok()) return NamingFile(result.status());
    return result;
  }
};

struct LoadedModel {
  ModelDefinition definition;
  // Empty if the optimizer was off, or had nothing to do because the file was optimized already.
  OptimizerReport report;
  LoadRecord record;
};

// The format is told from the content, not the name. Errors begin with the path.
absl::StatusOr<LoadedModel> LoadFile(const std::string& path, LoadOptions options = {});
// The model keeps `bytes`, or slices of them, for as long as it lives.
absl::StatusOr<LoadedModel> LoadBytes(const Bytes& bytes, LoadOptions options = {});

}  // namespace strop
