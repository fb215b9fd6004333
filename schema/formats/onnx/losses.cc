// Losses, which models that score text or rank candidates keep for inference.
#include "schema/formats/onnx/adapters.h"

namespace strop::onnx {
namespace {

// `scores` are log-probabilities, with the classes along axis 1.
absl::StatusOr<Value*> LikelihoodLoss(NodeImport& node, Value* scores) {
  STROP_ASSIGN_OR_RETURN(const auto reduction, node.TakeOr<std::string>("reduction", "mean"));
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> ignored, node.Take<int64_t>("ignore_index"));
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    return Unsupported("reduction is ", Quoted(reduction), ", not one of none, sum, mean");
  }
  Speller& builder = node.builder;
  Value* targets = builder.Cast(node.input(1), DataType::kI64);
  Value* skipped = ignored
                       ? builder.Add("Equal", {targets, builder.AsScalar(builder.Ints({*ignored}))})
                       : nullptr;
  const auto unless_skipped = [&](Value* x) {
    return skipped ? builder.Add("Where", {skipped, builder.Like(x, 0), x}) : x;
  };
  targets = unless_skipped(targets);
  Value* picked =
      builder.Add("GatherElements", {scores, builder.Unsqueeze(targets, {1})}, {{"axis", 1}});
  Value* weights =
      node.input(2) != nullptr
          ? builder.Add("Gather", {node.input(2), targets})
          : builder.Add("Expand", {builder.Like(scores, 1), builder.Add("Shape", {targets})});
  Value* losses = unless_skipped(
      builder.Add("Mul", {builder.Add("Neg", {builder.Squeeze(picked, {1})}), weights}));
  if (reduction == "none") return losses;
  const auto total = [&](Value* x) { return builder.Add("ReduceSum", {x}, {{"keepdims", 0}}); };
  if (reduction == "sum") return total(losses);
  return builder.Add("Div", {total(losses), total(unless_skipped(weights))});
}

}  // namespace

absl::Status ImportNegativeLogLikelihoodLoss(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(Value * loss, LikelihoodLoss(node, node.input(0)));
  return node.Yield(loss);
}

absl::Status ImportSoftmaxCrossEntropyLoss(NodeImport& node) {
  Value* scores = node.builder.Add("LogSoftmax", {node.input(0)}, {{"axis", 1}});
  STROP_ASSIGN_OR_RETURN(Value * loss, LikelihoodLoss(node, scores));
  node.outputs = {loss, scores};
  return absl::OkStatus();
}

}  // namespace strop::onnx
