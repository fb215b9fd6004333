#include "runtime/loader/load.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"

#include "schema/formats/read_model.h"
#include "schema/graph/copier.h"
#include "schema/os/file.h"
#include "schema/os/path.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

absl::Status PinInputDims(ModelDefinition& model, const std::map<std::string, Dims>& pinned) {
  std::set<std::string> names;
  for (Signature& signature : model.signatures) {
    std::vector<TensorType> types;
    for (const Port& port : signature.graph.inputs()) types.push_back(port.type);
    for (size_t i = 0; i < signature.inputs().size(); ++i) {
      const Port& port = signature.inputs()[i];
      names.insert(port.name);
      const auto dims = pinned.find(port.name);
      if (dims == pinned.end()) continue;
      STROP_RETURN_IF_ERROR(CheckInputDims(port, dims->second));
      types[i].shape = ToShape(dims->second);
    }
    STROP_ASSIGN_OR_RETURN(signature.graph, CopyGraph(signature.graph, types));
  }
  for (const auto& [name, dims] : pinned) {
    if (names.contains(name)) continue;
    const auto quote = [](std::string* text, const std::string& known) { *text += Quoted(known); };
    return Invalid("a shape is given for ", Quoted(name), ", but the model's inputs are ",
                   absl::StrJoin(names, ", ", quote),
                   " (ONNX initializers are constants, not inputs)");
  }
  model.optimized = false;  // Static shapes allow more rewrites.
  return absl::OkStatus();
}

absl::StatusOr<LoadedModel> ReadAndOptimize(const Bytes& bytes, const LoadOptions& options) {
  const Stopwatch loading;
  LoadedModel model{.record = {options.keeps_file ? bytes : Bytes(), options}};
  model.record.options.optimizer.observer = nullptr;
  model.record.options.optimizer.rewrite_observer = nullptr;
  ReadOptions read = options.read;
  read.anticipates_passes = options.optimize && options.optimizer.disabled_passes.empty() &&
                            !options.optimizer.most_rewrites;
  STROP_ASSIGN_OR_RETURN(model.definition, ReadModel(bytes, read));
  if (!options.read.input_dims.empty()) {
    STROP_RETURN_IF_ERROR(PinInputDims(model.definition, options.read.input_dims));
  }
  model.record.reading_seconds = loading.Seconds();
  const bool optimizes = options.optimize && !model.definition.optimized;
  if (model.definition.plans != nullptr && (optimizes || !options.read.input_dims.empty())) {
    model.definition.plans = nullptr;
    model.definition.why_no_plans =
        "the file's plans are for its graph as stored, not optimized or with pinned shapes";
  }
  if (optimizes) {
    STROP_ASSIGN_OR_RETURN(model.report, Optimize(model.definition, options.optimizer));
    model.record.optimizing_seconds = loading.Seconds() - model.record.reading_seconds;
  }
  return model;
}

// Whether to free the original weights after prepacking. Packed weights that replace their
// originals cannot be evicted. So a model with dynamic shapes and a memory limit keeps the
// originals: new shapes may need other packings, and whether they fit must not depend on earlier
// calls.
bool FreesWeights(const ModelDefinition& model, const LoadOptions& options) {
  const auto has_fixed_sizes = [](const Signature& signature) {
    return std::ranges::all_of(signature.inputs(),
                               [](const Port& port) { return port.value->dims().has_value(); });
  };
  return !options.keeps_file &&
         (options.memory_limit == 0 || std::ranges::all_of(model.signatures, has_fixed_sizes));
}

}  // namespace

absl::StatusOr<LoadedModel> LoadBytes(const Bytes& bytes, LoadOptions options) {
  options.read.verifies_weights = options.verifies_weights.value_or(true);
  const auto memory = std::make_shared<MemoryBudget>(options.memory_limit);
  const BudgetScope scope(memory);
  try {
    STROP_ASSIGN_OR_RETURN(LoadedModel model, ReadAndOptimize(bytes, options));
    model.definition.allowance = {memory, options.seconds_per_run,
                                  FreesWeights(model.definition, options)};
    return model;
  } catch (const PastMemoryLimit& error) {
    return absl::ResourceExhaustedError(error.what());
  }
}

absl::StatusOr<LoadedModel> LoadFile(const std::string& path, LoadOptions options) {
  const Stopwatch opening;
  const bool copies = ShouldCopy(path, options.read.copies_files);
  STROP_ASSIGN_OR_RETURN(
      const Bytes bytes,
      copies ? ReadWholeFile(path, CheckModelStart, options.read.threads) : MapFile(path));
  const double opening_seconds = opening.Seconds();
  // A memory-mapped file takes no private memory, so freeing its weights would gain nothing.
  options.keeps_file |= !copies;
  options.verifies_weights = options.verifies_weights.value_or(copies);
  options.read.folder = FolderOf(path);
  absl::StatusOr<LoadedModel> model = LoadBytes(bytes, options);
  if (!model.ok()) return WithContext(model.status(), Printable(path));
  model->record.reading_seconds += opening_seconds;
  model->record.path = path;
  return model;
}

}  // namespace strop
