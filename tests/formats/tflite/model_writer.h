// Builds small .tflite files, right or wrong, with the generated builders.
#pragma once

#include <string>
#include <vector>

#include "schema/formats/tflite/model_schema.h"
#include "schema/graph/model_definition.h"

namespace strop::tflite {

class ModelWriter {
 public:
  struct TensorSpec {
    std::string name;
    std::vector<int32_t> shape;
    wire::ElementType type = wire::ElementType::FLOAT32;
    uint32_t buffer = 0;
    std::vector<int32_t> free_shape;
    std::vector<float> scales;
    flatbuffers::Offset<wire::Sparsity> sparsity;
    bool is_variable = false;
    bool has_rank = false;
  };

  struct OperatorSpec {
    wire::Builtin code;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
    std::string custom_name;
    std::vector<uint8_t> custom_options;
  };

  struct SubgraphSpec {
    std::vector<TensorSpec> tensors;
    std::vector<OperatorSpec> operators;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
  };

  // y = x + w, with w = {10, 20}, as tensors 2, 0 and 1.
  ModelWriter();

  // These return the buffer's index.
  uint32_t AddBuffer(absl::string_view bytes);
  uint32_t AddBufferAt(uint64_t offset, uint64_t size);
  void AddMetadata(const char* name, absl::string_view bytes);
  void AddSignature(const char* name, uint32_t subgraph);

  flatbuffers::FlatBufferBuilder& builder() { return builder_; }
  TensorSpec& tensor(size_t index) { return subgraphs[0].tensors[index]; }
  OperatorSpec& op() { return subgraphs[0].operators[0]; }

  // Call it once.
  std::string Finish();

  std::vector<SubgraphSpec> subgraphs;
  uint32_t version = 3;

 private:
  flatbuffers::Offset<wire::Subgraph> Write(const SubgraphSpec& subgraph);

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<flatbuffers::Offset<wire::Buffer>> buffers_;
  std::vector<flatbuffers::Offset<wire::OperatorKind>> kinds_;
  std::vector<flatbuffers::Offset<wire::NamedBuffer>> metadata_;
  std::vector<flatbuffers::Offset<wire::Signature>> signatures_;
};

absl::StatusOr<ModelDefinition> ReadFrom(const std::string& file);

}  // namespace strop::tflite
