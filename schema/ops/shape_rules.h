// Pieces that many shape rules share.
#pragma once

#include "schema/graph/inference.h"

namespace strop {

// Rules: the output has input 0's shape; the output has all inputs' shapes broadcast together.
absl::Status InferSameShape(Inference& node);
absl::Status InferBroadcast(Inference& node);

// NumPy's broadcasting. Refuses only what is provably wrong.
absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);
// Refuses a shape that provably cannot be stretched to `target`.
absl::Status CheckBroadcastsTo(const Shape& shape, const Shape& target, absl::string_view what);
// Refuses a shape that provably is not `expected`. `what` is, say, "the bias".
absl::Status CheckShape(const Shape& shape, const Shape& expected, absl::string_view what);

// Counts a negative axis from the end, and refuses one out of range.
absl::StatusOr<int64_t> CheckAxis(int64_t axis, int64_t rank);
// The same for each, keeping their order; also refuses a repeat.
absl::StatusOr<Dims> CheckAxes(DimSpan axes, int64_t rank);

// For kernels, whose axes have been checked.
constexpr int64_t WrapAxis(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

}  // namespace strop
