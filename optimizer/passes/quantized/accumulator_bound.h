#pragma once

#include "optimizer/passes/quantized/match.h"

namespace strop {

// A bound on the magnitude of any sum of (x - zx) * (w - zw) in a convolution or matrix product,
// whatever its input holds. Infinite if the number of terms is dynamic.
double LargestSum(const Node& layer, const Dequantized& x, const DequantizedChannels& weights);

}  // namespace strop
