// Operators whose output's size depends on data.
#include "schema/formats/onnx/adapters.h"
#include "schema/ops/selection.h"

namespace strop::onnx {

absl::Status ImportCompress(NodeImport& node) {
  return node.Yield(AddCompress(node.builder, node.input(0), node.input(1), node.attrs));
}

absl::Status ImportNonMaxSuppression(NodeImport& node) {
  return node.Yield(AddNonMaxSuppression(node.builder, node.inputs, node.attrs));
}

absl::Status ImportNonZero(NodeImport& node) {
  return node.Yield(AddNonZero(node.builder, node.input(0)));
}

absl::Status ImportUnique(NodeImport& node) {
  node.outputs = AddUnique(node.builder, node.input(0), node.attrs);
  return absl::OkStatus();
}

}  // namespace strop::onnx
