// Linear classifiers and regressors.
#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/ml/scores.h"

namespace strop::onnx {

absl::Status ImportLinearClassifier(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Dims labels, TakeClassLabels(node, "classlabels_ints"));
  STROP_ASSIGN_OR_RETURN(const Numbers weights, TakeNumbers(node, "coefficients"));
  STROP_ASSIGN_OR_RETURN(const Numbers bias, TakeNumbers(node, "intercepts"));
  STROP_ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(node));
  const int64_t columns = std::ssize(bias);
  if (columns == 0) return Invalid("intercepts is missing");
  STROP_RETURN_IF_ERROR(
      CheckLength("classlabels_ints", labels.size(), std::max<size_t>(columns, 2)));

  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(Value * rows, InputRows(node, DataType::kF32));
  STROP_ASSIGN_OR_RETURN(Value * scores,
                         LinearScores(builder, rows, "coefficients", weights, columns, bias));
  if (columns > 1) {
    node.outputs = {LabelOfLargest(builder, scores, labels),
                    Transformed(builder, scores, columns, transform)};
    return absl::OkStatus();
  }
  STROP_ASSIGN_OR_RETURN(Value * both,
                         ScoresOfBothClasses(builder, scores, /*is_probability=*/true, transform));
  node.outputs = {LabelByThreshold(builder, scores, 0, labels), both};
  return absl::OkStatus();
}

absl::Status ImportLinearRegressor(NodeImport& node) {
  if (!node.attrs.Has("targets")) node.attrs.Set("targets", int64_t{1});
  STROP_ASSIGN_OR_RETURN(const int64_t targets, node.CountOf("targets"));
  STROP_ASSIGN_OR_RETURN(const Numbers weights, TakeNumbers(node, "coefficients"));
  STROP_ASSIGN_OR_RETURN(Numbers bias, TakeNumbers(node, "intercepts"));
  STROP_ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(node));
  // As in ONNX Runtime. skl2onnx writes a single 0 for a model without intercepts.
  if (std::ssize(bias) != targets) bias.clear();
  STROP_ASSIGN_OR_RETURN(Value * rows, InputRows(node, DataType::kF32));
  STROP_ASSIGN_OR_RETURN(Value * scores,
                         LinearScores(node.builder, rows, "coefficients", weights, targets, bias));
  return node.Yield(Transformed(node.builder, scores, targets, transform));
}

}  // namespace strop::onnx
