#include "tests/api/models.h"

#include <cstdlib>
#include <new>

#include "schema/formats/strop/writer.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

thread_local AllocationWatch* current_watch = nullptr;

}  // namespace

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
  graph.AddOutput("y", Must(graph.AddNode({.op = "Add", .inputs = {x, x}}))->output());
  return model;
}

ModelDefinition Mirror(TensorType type, PortMetadata metadata) {
  ModelDefinition model;
  Graph& graph = model.signatures.emplace_back().graph;
  graph.AddOutput("y", Must(graph.AddInput("x", std::move(type), std::move(metadata))));
  return model;
}

AllocationWatch::AllocationWatch(bool fail) : fail_(fail) { current_watch = this; }
AllocationWatch::~AllocationWatch() { current_watch = nullptr; }

bool AllocationWatch::Allows() {
  if (current_watch == nullptr) return true;
  ++current_watch->count_;
  return !current_watch->fail_;
}

}  // namespace strop

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return strop::AllocationWatch::Allows() ? std::malloc(std::max<size_t>(size, 1)) : nullptr;
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
