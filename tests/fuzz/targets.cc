#include "tests/fuzz/targets.h"

#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

#include "apps/common/files/npy.h"
#include "optimizer/tuning/cache_file.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/strop_generated.h"
#include "schema/ops/registry.h"
#include "tests/fuzz/exercise.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_graph.h"

namespace strop::fuzz {
namespace {

absl::Status ExerciseContent(absl::string_view file) {
  return Exercise(Bytes::CopyOf(file.data(), file.size()), PartChecksum(file));
}

bool IsTflite(absl::string_view file) { return file.size() >= 8 && file.substr(4, 4) == "TFL3"; }

absl::Status FuzzTflite(absl::string_view file) {
  return IsTflite(file) ? ExerciseContent(file) : Invalid("another target's file");
}

absl::Status FuzzOnnx(absl::string_view file) {
  return IsTflite(file) ? Invalid("another target's file") : ExerciseContent(file);
}

void MendPlansChecksum(std::string& graph, absl::string_view weights) {
  auto* start = reinterpret_cast<uint8_t*>(graph.data());
  flatbuffers::Verifier verifier(start, graph.size());
  if (!stored::VerifyModelBuffer(verifier)) return;
  const stored::Model& model = *stored::GetModel(start);
  if (model.plans_offset() > weights.size()) return;
  flatbuffers::GetMutableRoot<flatbuffers::Table>(start)->SetField<uint32_t>(
      stored::Model::VT_PLANS_CHECKSUM,
      PartChecksum(weights.substr(model.plans_offset(), model.plans_size())));
}

// Checksums would turn away nearly every mutation, and whoever crafts a file can mend them too.
std::string WithMendedChecksums(absl::string_view file) {
  constexpr size_t kGraphSizeAt = 16;
  constexpr size_t kHeaderSize = 32;
  uint64_t graph_size = file.size();
  if (file.size() >= kHeaderSize)
    std::memcpy(&graph_size, file.data() + kGraphSizeAt, sizeof graph_size);
  if (graph_size >= file.size() || AlignUp(kHeaderSize + graph_size) > file.size())
    return std::string(file);
  std::string graph(file.substr(kHeaderSize, graph_size));
  const absl::string_view weights = file.substr(AlignUp(kHeaderSize + graph_size));
  MendPlansChecksum(graph, weights);
  return absl::StrCat(FrameGraph(graph, weights.size()), weights);
}

absl::Status FuzzStrop(absl::string_view file) {
  return ExerciseContent(WithMendedChecksums(file));
}

absl::Status FuzzReplay(absl::string_view file) {
  const std::string mended = WithMendedChecksums(file);
  return ExerciseReplay(Bytes::CopyOf(mended.data(), mended.size()), PartChecksum(file));
}

absl::Status FuzzCache(absl::string_view file) {
  static const ScratchFolder kFolder;
  std::string text(file);
  if (const size_t last = text.rfind("\nend "); last != std::string::npos) {
    text.resize(last + 1);
    text += absl::StrFormat("end %08x\n", PartChecksum(text));
  }
  TuningResults results = ReadTuningCache(kFolder.Write("cache", text));
  if (results.empty()) return Invalid("no results");
  const LoweringOptions options{
      .measured = std::make_shared<TunedChoices>(std::move(results), WeightPlace::kCoreCache)};
  return RunEachSignature(TunableModel(), options, PartChecksum(file));
}

absl::Status FuzzNpy(absl::string_view file) {
  STROP_ASSIGN_OR_RETURN(const cli::NpyArray array,
                         cli::ReadNpy(Bytes::CopyOf(file.data(), file.size())));
  TestGraph test;
  // A shape within the size limit as bytes may be refused as floats.
  STROP_ASSIGN_OR_RETURN(
      const Node* cast,
      AddNamedNode(test.graph(), {"Cast", {test.InputWith(array.tensor)}, {{"to", int64_t{1}}}}));
  test.Output(cast->output());
  return Interpret(test.graph(), test.samples()).status();
}

}  // namespace

const std::map<std::string, Target>& Targets() {
  static const std::map<std::string, Target> kTargets = {
      {"cache", FuzzCache},   {"npy", FuzzNpy},     {"onnx", FuzzOnnx},
      {"replay", FuzzReplay}, {"strop", FuzzStrop}, {"tflite", FuzzTflite}};
  return kTargets;
}

ModelDefinition TunableModel() {
  TestGraph test;
  Value* x = test.Op("Relu", {test.Conv(test.Input({1, 16, 8, 8}), 16)});
  x = test.Op("Conv", {x, test.Weights({16, 1, 3, 3})}, {{"group", 16}});
  test.Output(test.Op("MatMul", {x, test.Weights({6, 8})}));
  ModelDefinition model;
  model.signatures.push_back({"main", std::move(test.graph())});
  return model;
}

}  // namespace strop::fuzz
