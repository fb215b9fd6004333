// Losses, which models that score text or rank candidates keep for inference.
#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// `scores` are log-probabilities, with the classes along axis 1.
absl::StatusOr<Value*> LikelihoodLoss(NodeImport& node, Value* scores) {
  STROP_ASSIGN_OR_RETURN(const auto reduction, node.TakeOr<std::string>("reduction", "mean"));
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> ignored, node.Take<int64_t>("ignore_index"));
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    return Unsupported("reduction is ", Quoted(reduction), ", not one of none, sum, mean");
  }
  Decomposer& builder = node.builder;
  Value* targets = builder.Cast(node.input(1), DataType::kI64);
  Value* skipped =
      ignored ? builder.Add(op::kEqual, {targets, builder.AsScalar(builder.Ints({*ignored}))})
              : nullptr;
  const auto unless_skipped = [&](Value* x) {
    return skipped ? builder.Add(op::kWhere, {skipped, builder.Like(x, 0), x}) : x;
  };
  targets = unless_skipped(targets);
  Value* picked =
      builder.Add(op::kGatherElements, {scores, builder.Unsqueeze(targets, {1})}, {.axis = 1});
  Value* weights =
      node.input(2) != nullptr
          ? builder.Add(op::kGather, {node.input(2), targets})
          : builder.Add(op::kExpand, {builder.Like(scores, 1), builder.Add(op::kShape, {targets})});
  Value* losses = unless_skipped(
      builder.Add(op::kMul, {builder.Add(op::kNeg, {builder.Squeeze(picked, {1})}), weights}));
  if (reduction == "none") return losses;
  const auto total = [&](Value* x) {
    return builder.Add(op::kReduceSum, {x}, {.keepdims = false});
  };
  if (reduction == "sum") return total(losses);
  return builder.Add(op::kDiv, {total(losses), total(unless_skipped(weights))});
}

}  // namespace

absl::Status ImportNegativeLogLikelihoodLoss(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(Value * loss, LikelihoodLoss(node, node.input(0)));
  return node.Yield(loss);
}

absl::Status ImportSoftmaxCrossEntropyLoss(NodeImport& node) {
  Value* scores = node.builder.Add(op::kLogSoftmax, {node.input(0)}, {.axis = 1});
  STROP_ASSIGN_OR_RETURN(Value * loss, LikelihoodLoss(node, scores));
  node.outputs = {loss, scores};
  return absl::OkStatus();
}

}  // namespace strop::onnx
