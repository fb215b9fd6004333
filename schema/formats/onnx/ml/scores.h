// What the classifiers and regressors of ai.onnx.ml share: rows go in, and scores come out, which
// become probabilities and labels. Where the specification leaves room, this follows ONNX Runtime.
#pragma once

#include "schema/formats/onnx/ml/attributes.h"

namespace strop::onnx {

// Input 0 as a matrix of this type. A vector is one row.
absl::StatusOr<Value*> InputRows(NodeImport& node, DataType type);

// Refuses a last axis of another size, at once or else in the run.
absl::StatusOr<Value*> WithColumns(Decomposer& builder, Value* x, int64_t count);

// rows * weights' + bias, for `outputs` rows of weights. The bias is empty, or has one number, or
// one for each output. `name` is the weights' attribute.
absl::StatusOr<Value*> LinearScores(Decomposer& builder, Value* rows, absl::string_view name,
                                    const Numbers& weights, int64_t outputs, const Numbers& bias);

// In the order of ONNX Runtime's numbers for them.
enum class PostTransform : uint8_t { kNone, kLogistic, kSoftmax, kSoftmaxZero, kProbit };

absl::StatusOr<PostTransform> TakePostTransform(NodeImport& node);

// `scores` has `columns` columns. A single one is changed only by kProbit.
Value* Transformed(Decomposer& builder, Value* scores, int64_t columns, PostTransform transform);

// Two columns from a binary classifier's one, which is the second class's score. The first gets
// 1 - score if that is a probability, and else -score. Only kLogistic changes them.
absl::StatusOr<Value*> ScoresOfBothClasses(Decomposer& builder, Value* score, bool is_probability,
                                           PostTransform transform);

// For each row, the label of the first of its largest scores.
Value* LabelOfLargest(Decomposer& builder, Value* scores, DimSpan labels);
// For each row of one column, the second label if the score is above the threshold, or the first.
Value* LabelByThreshold(Decomposer& builder, Value* score, double threshold, DimSpan labels);

}  // namespace strop::onnx
