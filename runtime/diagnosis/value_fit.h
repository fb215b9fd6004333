// Reads a quantized model's tensor as the float tensor that it stands for. Integer operators keep
// only ratios of scales, so a tensor's own scale has to be fitted.
#pragma once

#include <optional>
#include <vector>

#include "schema/tensor/tensor.h"

namespace strop {

// real = scale * (stored - zero_point)
struct ValueFit {
  double scale = 1;
  double zero_point = 0;

  // In float32.
  Tensor Apply(const Tensor& stored) const;
};

// Floats are taken as they are. For integers, the zero point is fitted too unless it is given.
ValueFit FitValues(const Tensor& real, const Tensor& stored, std::optional<int> zero_point);

// The RMS of the fit's error over the standard deviation of `real`: 0 for a perfect match, and
// about 1 or more for unrelated tensors. Infinite if the pair cannot tell. With
// `forgives_clipping`, `real` is first clamped to what the integers can hold.
double Mismatch(const Tensor& real, const Tensor& stored, std::optional<int> zero_point,
                bool forgives_clipping);

// A few thousand elements, from the same places in any tensor of as many.
Tensor SampleOf(const Tensor& tensor);

}  // namespace strop
