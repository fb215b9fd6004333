#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "schema/tensor/dims.h"

namespace strop {

class CustomOperator;

struct ReadOptions {
  // Where ONNX external data is looked for. Nothing for a model that came from memory.
  std::optional<std::string> folder;
  // The model's files are read into memory, not mapped.
  bool copies_files = false;
  // Shapes that the loader fixes, by input name. The TFLite reader puts them in place of the
  // file's.
  std::map<std::string, Dims> input_dims;
  // Operators that the app supplies, by TFLite custom code or ONNX "domain.op_type".
  std::map<std::string, std::shared_ptr<const CustomOperator>> custom_operators;
};

}  // namespace strop
