// ONNX's operators whose output's size depends on data. No kernel may decide a size, so each is a
// Padded operator, which writes as many results as there can be (zeros after the real ones) and
// their count, and a Slice that cuts them to that count. The planner waits for the count.
//
// Each function takes the ONNX operator's inputs (null if omitted) and attributes.
#pragma once

#include <vector>

#include "schema/graph/builder.h"

namespace strop {

// int64 [rank, count].
Value* AddNonZero(Builder& builder, Value* x);

// Attribute: axis.
Value* AddCompress(Builder& builder, Value* x, Value* condition, const Attributes& attrs = {});

// Attributes: axis, sorted. Returns Y, indices, inverse_indices and counts. NaNs are one value,
// and the largest.
std::vector<Value*> AddUnique(Builder& builder, Value* x, Attributes attrs = {});

// Inputs: boxes, scores, max_output_boxes_per_class?, iou_threshold?, score_threshold?.
// Attribute: center_point_box. Returns int64 [count, 3].
Value* AddNonMaxSuppression(Builder& builder, std::vector<Value*> inputs, Attributes attrs = {});

}  // namespace strop
