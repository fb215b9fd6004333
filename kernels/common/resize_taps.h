// Where each output element of a Resize reads, axis by axis.
#pragma once

#include <vector>

#include "schema/graph/problem.h"
#include "schema/ops/movement/resize.h"

namespace strop {

// How one axis is mapped.
struct ResizedAxis {
  int64_t from = 1;
  int64_t to = 1;
  // About to / from; a given scale is kept, although `to` is rounded.
  double scale = 1;
  // The part of the input that is read, as fractions.
  double roi_start = 0;
  double roi_end = 1;

  bool is_unchanged() const { return from == to && scale == 1 && roi_start == 0 && roi_end == 1; }
};

// One for each axis of the input. Fails if contents that the shape rule asked for are not constant.
absl::StatusOr<std::vector<ResizedAxis>> ResizedAxes(const Problem& problem);

// Output index p is the sum over t < count of weights[p * count + t] times the input at index
// places[p * count + t], which always lies within the axis.
struct ResizeTaps {
  int64_t count = 1;
  std::vector<int64_t> places;
  std::vector<double> weights;
  // For each output index: whether it falls outside the input, and so takes extrapolation_value.
  std::vector<bool> outside;
};

ResizeTaps MakeResizeTaps(const ResizeParams& params, const ResizedAxis& axis);

// Keys' cubic convolution kernel, with the parameter `a`.
double CubicWeight(double distance, double a);

}  // namespace strop
