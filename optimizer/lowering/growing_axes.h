// Tensors that grow from one run or iteration to the next, such as key-value caches, are stored
// with the growing axis outermost. Appending then extends the end of their memory, and moves
// nothing.
//
// A rewrite of the graph says so: the tensor is passed in and out transposed, and is appended to in
// that form. Other readers get a Transpose, which is a view for those that take any layout.
#pragma once

#include <memory>

#include "schema/graph/graph.h"

namespace strop {

// An output of a graph that becomes an input of its next run.
struct Feedback {
  size_t output = 0;
  size_t input = 0;
  // The axis of both that is stored outermost.
  int64_t first_axis = 0;

  friend bool operator==(const Feedback&, const Feedback&) = default;
};

// The order of a tensor's axes in memory, once `axis` has moved to the front.
Dims AxisFirst(int64_t axis, int64_t rank);

// The best Feedback::first_axis: the one along which the output extends the input, or else 0.
int64_t FirstAxisFor(const Graph& graph, size_t output, size_t input);

// Whether the graph joins anything to an axis that is as long as this axis of the value.
bool IsAppendedTo(const Graph& graph, const Value& value, int64_t axis);

// The graph with these ports transposed, and likewise the growing values that its loops carry.
absl::StatusOr<std::shared_ptr<const Graph>> WithGrowingAxesFirst(
    const std::shared_ptr<const Graph>& graph, absl::Span<const Feedback> feedbacks);

}  // namespace strop
