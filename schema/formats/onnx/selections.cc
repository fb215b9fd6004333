// Operators whose output's size depends on data.
#include "schema/formats/onnx/adapters.h"
#include "schema/ops/selection.h"

namespace strop::onnx {

absl::Status ImportCompress(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> axis, node.Take<int64_t>("axis"));
  return node.Yield(AddCompress(node.builder, node.input(0), node.input(1), axis));
}

absl::Status ImportNonMaxSuppression(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t centred, node.TakeOr<int64_t>("center_point_box", 0));
  return node.Yield(
      AddNonMaxSuppression(node.builder, node.inputs, {.center_point_box = centred != 0}));
}

absl::Status ImportNonZero(NodeImport& node) {
  return node.Yield(AddNonZero(node.builder, node.input(0)));
}

absl::Status ImportUnique(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> axis, node.Take<int64_t>("axis"));
  STROP_ASSIGN_OR_RETURN(const int64_t sorted, node.TakeOr<int64_t>("sorted", 1));
  node.outputs = AddUnique(node.builder, node.input(0), axis, sorted != 0);
  return absl::OkStatus();
}

}  // namespace strop::onnx
