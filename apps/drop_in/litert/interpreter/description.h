// A model's inputs, outputs and signatures, numbered and described as LiteRT has them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/drop_in/litert/interpreter/shape.h"
#include "apps/drop_in/litert/interpreter/types.h"
#include "strop/strop.hpp"

namespace strop::litert {

struct TensorDef {
  int index = 0;
  std::string name;
  TfLiteType type = kTfLiteNoType;
  size_t element_size = 0;
  // The one that the tensor starts with.
  Shape shape;
  // Empty if the file has none.
  Shape shape_signature;
  // Equally long, and empty for plain numbers.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int quantized_axis = 0;
  // Its port then has one more axis, for the two parts.
  bool is_complex = false;
  bool is_variable = false;
};

struct SubgraphDef {
  int index = 0;
  // The one of Strop's that runs it.
  size_t signature = 0;
  // One for each port. A tensor may be listed more than once.
  std::vector<TensorDef> inputs;
  std::vector<TensorDef> outputs;
};

struct SignatureDef {
  // From names to tensor indices. LiteRT too lists them alphabetically.
  using Tensors = std::map<std::string, int, std::less<>>;

  std::string key;
  int subgraph = 0;
  Tensors inputs;
  Tensors outputs;
};

struct Description {
  // Those that a signature runs. The first is subgraph 0.
  std::vector<SubgraphDef> subgraphs;
  // In the file's order.
  std::vector<SignatureDef> signatures;
  // For each of the model's variables, the subgraph whose variable tensor it is, or nothing for a
  // resource variable. The list is absent if the model did not come from a .tflite file.
  std::optional<std::vector<std::optional<int>>> variables;
};

Description Describe(const Model& model);

}  // namespace strop::litert
