// ONNX's operators whose output's size depends on data. No kernel may decide a size, so each is a
// Padded operator, which writes as many results as there can be (zeros after the real ones) and
// their count, and a Slice that cuts them to that count. The planner waits for the count.
//
// Each function takes the ONNX operator's inputs (null if omitted) and options.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/op_def.h"
#include "schema/ops/builder.h"

namespace strop {

struct UniqueParams {
  int64_t axis = 0;
  bool sorted = true;

  void Describe(Fields& fields) {
    fields.Require("axis", axis);
    fields.Add("sorted", sorted);
  }
};

struct NonMaxSuppressionParams {
  bool center_point_box = false;

  void Describe(Fields& fields) { fields.Add("center_point_box", center_point_box); }
};

namespace op {
// The last output of each is the count.
inline constexpr Op<> kPaddedNonZero("PaddedNonZero");
// Gives indices, inverse_indices (which needs no cutting) and counts.
inline constexpr Op<UniqueParams> kPaddedUnique("PaddedUnique");
inline constexpr Op<NonMaxSuppressionParams> kPaddedNonMaxSuppression("PaddedNonMaxSuppression");
}  // namespace op

// int64 [rank, count].
Value* AddNonZero(Builder& builder, Value* x);

// Without an axis, these two work on the flattened input.
Value* AddCompress(Builder& builder, Value* x, Value* condition, std::optional<int64_t> axis = {});
// Returns Y, indices, inverse_indices and counts. NaNs are one value, and the largest.
std::vector<Value*> AddUnique(Builder& builder, Value* x, std::optional<int64_t> axis, bool sorted);
// Inputs: boxes, scores, max_output_boxes_per_class?, iou_threshold?, score_threshold?.
// Returns int64 [count, 3].
Value* AddNonMaxSuppression(Builder& builder, std::vector<Value*> inputs,
                            const NonMaxSuppressionParams& params = {});

}  // namespace strop
