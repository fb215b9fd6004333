// Reads .strop files alone, and refuses at once those that need a kernel which is left out.
#include "schema/formats/read_model.h"

#include "kernels/registry.h"
#include "schema/formats/common/unsupported_operators.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/reader.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

void FindMissingKernels(const Graph& graph, UnsupportedOperators& missing) {
  for (const Node& node : graph.nodes()) {
    for (const auto& inner : SubgraphsOf(node)) FindMissingKernels(*inner, missing);
    if (!HasSubgraphs(node) && !node.op->reads_only_shapes && KernelsFor(node.op->id).empty()) {
      missing.Add(std::string(node.op->name()), node.name);
    }
  }
}

absl::StatusOr<ModelDefinition> ReadRunnable(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(ModelDefinition model, ReadStrop(file, options));
  UnsupportedOperators missing;
  for (const Signature& signature : model.signatures) FindMissingKernels(signature.graph, missing);
  STROP_RETURN_IF_ERROR(missing.status());
  // Nothing here would change the graph, so its plans hold.
  model.optimized = true;
  return model;
}

}  // namespace

absl::Status CheckModelStart(absl::string_view start) {
  if (start.empty()) return Invalid("the file is empty");
  if (HasStropIdentifier(start)) return absl::OkStatus();
  return Unsupported(
      "it is not a .strop file, and the run-only library reads no other; `strop convert` makes "
      "one from a .tflite or .onnx model");
}

absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options) {
  STROP_RETURN_IF_ERROR(CheckModelStart(file.view()));
  absl::StatusOr<ModelDefinition> model = ReadRunnable(file, options);
#ifdef STROP_LISTED_FAMILIES
  if (absl::IsUnimplemented(model.status())) {
    return WithContext(model.status(), "in this library, which is built from a kernel list");
  }
#endif
  return model;
}

}  // namespace strop
