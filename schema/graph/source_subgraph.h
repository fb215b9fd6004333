// What a .tflite file says about a signature, in the file's own terms. Running needs none of it: it
// lets the stand-in for LiteRT's interpreter number and describe tensors as LiteRT does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/tensor/tensor_type.h"

namespace strop {

struct SourceTensor {
  int32_t index = 0;
  std::string name;
  Dims shape;
  // With -1 for each dynamic dimension. Empty if the file has none.
  Dims shape_signature;
  // Reported for any element type, whether or not an operator uses it.
  Quantization quantization;
  // The port then has one more axis, for the two parts.
  bool is_complex = false;
  bool is_variable = false;
};

struct SourceAlias {
  std::string name;
  // A tensor's index, which need not be a port's.
  int32_t tensor = 0;
};

struct SourceSubgraph {
  uint32_t index = 0;
  // One for each port.
  std::vector<SourceTensor> inputs;
  std::vector<SourceTensor> outputs;
  // The signature's place among those of the file, if the file lists it.
  std::optional<uint32_t> position;
  std::vector<SourceAlias> input_aliases;
  std::vector<SourceAlias> output_aliases;
};

}  // namespace strop
