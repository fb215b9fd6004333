#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "schema/os/file.h"
#include "schema/tensor/dims.h"

namespace strop {

class CustomOperator;

struct ReadOptions {
  // Where ONNX external data is looked for. Nothing for a model that came from memory.
  std::optional<std::string> folder;
  // Whether the model's files are read into memory, or mapped. If unset, only those that cannot be
  // written are mapped.
  std::optional<bool> copies_files;
  // How many threads may read a model's main file. 0 is the default count.
  int threads = 1;
  // Whether a .strop file's weights are checked against their checksums, which reads them all.
  bool verifies_weights = true;
  // Every pass will run on the graph, so a reader may write at once what they would make of it.
  bool anticipates_passes = false;
  // Shapes that the loader fixes, by input name. The TFLite reader puts them in place of the
  // file's.
  std::map<std::string, Dims> input_dims;
  // Operators that the app supplies, by TFLite custom code or ONNX "domain.op_type".
  std::map<std::string, std::shared_ptr<const CustomOperator>> custom_operators;
};

inline bool ShouldCopy(const std::string& path, std::optional<bool> copies_files) {
  return copies_files ? *copies_files : !IsReadOnlyFile(path);
}

}  // namespace strop
