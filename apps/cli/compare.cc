#include "apps/cli/compare.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

#include "apps/cli/files/picture.h"
#include "apps/cli/files/sound.h"
#include "apps/common/files/npy.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "schema/os/file.h"
#include "schema/os/folder.h"
#include "schema/os/path.h"

namespace strop::cli {
namespace {

// By path within the folder, without ".npy": a value's name may hold slashes.
std::map<std::string, Tensor> ReadExpectedTensors(const std::string& folder) {
  std::map<std::string, Tensor> tensors;
  for (const std::string& file : OrThrow(ListFiles(folder, DotFiles::kList))) {
    absl::string_view name = file;
    if (!absl::ConsumeSuffix(&name, ".npy")) continue;
    const std::string path = JoinPath(folder, file);
    tensors[std::string(name)] = OrThrow(ReadNpy(OrThrow(MapFile(path))), path).tensor;
  }
  if (tensors.empty()) Refuse(Printable(folder), ": the folder has no .npy files");
  return tensors;
}

tools::ComparisonReport CompareWithFolder(const Session& session, const DiagnosisArguments& asked) {
  const std::string& folder = asked.expected_folder;
  tools::ComparisonReport comparison = OrThrow(
      tools::CompareWithTensors(*session.get(), ReadExpectedTensors(folder), asked.tolerance));
  if (comparison.json["values"].Items().empty()) {
    Refuse(Printable(folder), ": no file is named output_N.npy, or after a value that this run ",
           "computes; --no-optimize keeps them all");
  }
  // Inputs often lie beside the outputs.
  std::erase_if(comparison.unmatched,
                [](const std::string& name) { return absl::StartsWith(name, "input_"); });
  if (!comparison.unmatched.empty()) {
    Note(absl::StrCat(Counted(std::ssize(comparison.unmatched), "file"), ", such as ",
                      Quoted(comparison.unmatched.front() + ".npy"),
                      ", went unused: the model has no such value, or the optimizer removed it"));
  }
  return comparison;
}

tools::ComparisonReport CompareWithBaseline(const Session& session, const Arguments& arguments) {
  ModelArguments baseline = arguments.diagnosis.baseline;
  baseline.shapes = arguments.model.shapes;
  if (baseline.threads == 0) baseline.threads = arguments.model.threads;
  return OrThrow(tools::CompareWithOptions(*session.get(), *OptionsOf(baseline).get(),
                                           arguments.diagnosis.tolerance));
}

// With the first model's flags, but only those of its shapes that name an input here.
Model OpenSecondModel(const Arguments& arguments) {
  ModelArguments second = arguments.model;
  second.path = arguments.diagnosis.second_model;
  second.dump_folder.clear();
  second.shapes.clear();
  Model model = OpenModel(second);
  for (const tools::PortFacts& input : InputsOf(OpenSession(model, second))) {
    const auto shape = arguments.model.shapes.find(input.name);
    if (shape != arguments.model.shapes.end()) second.shapes.insert(*shape);
  }
  if (second.shapes.empty()) return model;
  return OpenModel(second);
}

tools::ComparisonReport CompareAsAsked(const Session& session, const Arguments& arguments) {
  const DiagnosisArguments& asked = arguments.diagnosis;
  if (!asked.expected_folder.empty()) return CompareWithFolder(session, asked);
  if (asked.second_model.empty()) return CompareWithBaseline(session, arguments);
  const Model model = OpenSecondModel(arguments);
  Session other =
      OpenSession(model, {.path = asked.second_model, .signature = arguments.model.signature});
  return OrThrow(tools::CompareWithModel(*session.get(), *other.get(), asked.tolerance));
}

}  // namespace

bool IsModelFile(const std::string& path) {
  if (InfoOf(path).kind != PathInfo::kRegular) return false;
  const absl::StatusOr<Bytes> file = MapFile(path);
  if (!file.ok() || file->size() == 0) return false;
  const absl::string_view bytes = file->view();
  return !IsNpy(bytes) && !IsPicture(bytes) && !IsSound(bytes) && tools::BeginsLikeModel(bytes);
}

int CompareCommand(const Arguments& arguments) {
  const Model model = OpenModel(arguments.model);
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const tools::ComparisonReport comparison = CompareAsAsked(session, arguments);
  Json json = Json::Object({{"inputs", inputs.ToJson()}});
  json.SetAll(comparison.json);
  PrintResults(arguments.model.json ? json.ToText() : inputs.ToText() + comparison.text);
  return json["agree"].AsBool() ? 0 : kExitDisagreement;
}

}  // namespace strop::cli
