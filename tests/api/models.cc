#include "tests/api/models.h"

#include "schema/formats/strop/writer/writer.h"
#include "schema/ops/registry.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_graph.h"

namespace strop {

std::string Serialized(const ModelDefinition& definition) {
  const ScratchFolder folder;
  EXPECT_TRUE(Succeeds(WriteStrop(definition, folder / "model.strop")));
  return std::string(Must(MapFile(folder / "model.strop")).view());
}

Model Loaded(const ModelDefinition& definition) {
  const std::string bytes = Serialized(definition);
  return {bytes.data(), bytes.size(), STROP_MEMORY_COPY};
}

ModelDefinition Doubler(Shape shape) {
  ModelDefinition model;
  Graph& graph = model.signatures.emplace_back().graph;
  Value* x = Must(graph.AddInput("x", {DataType::kF32, std::move(shape)}));
  graph.AddOutput("y", Must(AddNamedNode(graph, {.op = "Add", .inputs = {x, x}}))->output());
  return model;
}

ModelDefinition Mirror(TensorType type, PortMetadata metadata) {
  ModelDefinition model;
  Graph& graph = model.signatures.emplace_back().graph;
  graph.AddOutput("y", Must(graph.AddInput("x", std::move(type), std::move(metadata))));
  return model;
}

ModelDefinition PictureModel() {
  TestGraph test;
  Value* features = test.Op("Relu", {test.Conv(test.DynamicInput({1, 16, -1, -1}), 16)});
  test.Output(test.Op("Softmax", {features}, {{"axis", 1}}));
  ModelDefinition model;
  model.signatures.push_back({"main", std::move(test.graph())});
  return model;
}

std::vector<float> RunOnPicture(Session& session, int64_t height, int64_t width) {
  session.SetInputShape(0, {1, 16, height, width});
  int count = 0;
  for (float& value : session.InputBuffer<float>(0)) value = static_cast<float>(count++ % 7) / 4;
  session.Run();
  return Copied(session.output<float>(0));
}

}  // namespace strop
