// Pairs the inputs and outputs of two files of one model, which may differ in their names, types
// and order of axes.
#pragma once

#include <vector>

#include "runtime/diagnosis/profiled_model.h"

namespace strop {

// The Transposes that make a tensor of `from` one of `to`, axes of size 1 apart. They are of three
// kinds: none, which is empty, and moving the channels to the end or from it.
std::vector<Dims> WaysToArrange(DimSpan from, DimSpan to);

// In float32, and dequantized if the port has a scale.
Tensor RealValues(const Tensor& stored, const Port& port);

// Gives `other` the real values of the profiled inputs. They are paired by name, or else by order.
absl::Status FeedSameInputs(const ProfiledModel& profiled, Executor& other);

}  // namespace strop
