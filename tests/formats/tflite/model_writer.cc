#include "tests/formats/tflite/model_writer.h"

#include "schema/formats/tflite/reader.h"
#include "tests/support/testing.h"

namespace strop::tflite {

ModelWriter::ModelWriter() {
  AddBuffer("");
  const uint32_t weights = AddBuffer(Floats({2}, {10, 20}).bytes().view());
  subgraphs = {
      {.tensors = {{"x", {1, 2}}, {.name = "w", .shape = {2}, .buffer = weights}, {"y", {1, 2}}},
       .operators = {{wire::Builtin::ADD, {0, 1}, {2}}},
       .inputs = {0},
       .outputs = {2}}};
}

uint32_t ModelWriter::AddBuffer(absl::string_view bytes) {
  const std::vector<uint8_t> data(bytes.begin(), bytes.end());
  buffers_.push_back(wire::CreateBufferDirect(builder_, &data));
  return buffers_.size() - 1;
}

uint32_t ModelWriter::AddBufferAt(uint64_t offset, uint64_t size) {
  buffers_.push_back(wire::CreateBufferDirect(builder_, nullptr, offset, size));
  return buffers_.size() - 1;
}

void ModelWriter::AddMetadata(const char* name, absl::string_view bytes) {
  metadata_.push_back(wire::CreateNamedBufferDirect(builder_, name, AddBuffer(bytes)));
}

void ModelWriter::AddSignature(const char* name, uint32_t subgraph) {
  signatures_.push_back(wire::CreateSignatureDirect(builder_, nullptr, nullptr, name, subgraph));
}

flatbuffers::Offset<wire::Subgraph> ModelWriter::Write(const SubgraphSpec& subgraph) {
  std::vector<flatbuffers::Offset<wire::Tensor>> tensors;
  for (const TensorSpec& spec : subgraph.tensors) {
    const auto quantization = wire::CreateQuantizationDirect(builder_, &spec.scales);
    tensors.push_back(wire::CreateTensorDirect(builder_, &spec.shape, spec.type, spec.buffer,
                                               spec.name.c_str(), quantization, spec.is_variable,
                                               spec.sparsity, &spec.free_shape, spec.has_rank));
  }
  std::vector<flatbuffers::Offset<wire::Operator>> operators;
  for (const OperatorSpec& spec : subgraph.operators) {
    operators.push_back(wire::CreateOperatorDirect(builder_, kinds_.size(), &spec.inputs,
                                                   &spec.outputs, wire::Options::NONE, 0,
                                                   &spec.custom_options));
    kinds_.push_back(
        wire::CreateOperatorKindDirect(builder_, 0, spec.custom_name.c_str(), 1, spec.code));
  }
  return wire::CreateSubgraphDirect(builder_, &tensors, &subgraph.inputs, &subgraph.outputs,
                                    &operators);
}

std::string ModelWriter::Finish() {
  std::vector<flatbuffers::Offset<wire::Subgraph>> written;
  for (const SubgraphSpec& subgraph : subgraphs) written.push_back(Write(subgraph));
  wire::FinishModelBuffer(
      builder_, wire::CreateModelDirect(builder_, version, &kinds_, &written, nullptr, &buffers_,
                                        &metadata_, &signatures_));
  return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
}

absl::StatusOr<ModelDefinition> ReadFrom(const std::string& file) {
  return ReadTflite(Bytes::CopyOf(file.data(), file.size()));
}

}  // namespace strop::tflite
