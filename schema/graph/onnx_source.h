// What an .onnx file declares, in the file's own terms. Running needs none of it: it lets the
// stand-ins for ONNX Runtime describe a model as ONNX Runtime does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace strop {

struct OnnxDim {
  // -1 unless the file gives a number.
  int64_t size = -1;
  std::string name;
  std::string denotation;
};

struct OnnxPort {
  // Such as "tensor(float)" or "seq(map(int64,tensor(float)))". Empty if the file gives none.
  std::string type;
  // Only of a tensor. Nothing checks an output's against the graph.
  std::optional<std::vector<OnnxDim>> shape;
};

struct OnnxSource {
  std::string producer_name;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  std::optional<int64_t> version;
  // The entries of the model's metadata that are the file's own.
  std::vector<std::string> metadata_keys;
  // The inputs that have a default value, and so have become constants.
  std::vector<std::string> initializers;
  // One for each port.
  std::vector<OnnxPort> inputs;
  std::vector<OnnxPort> outputs;
};

}  // namespace strop
