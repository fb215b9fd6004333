// Overflow analysis for the int32 accumulators of quantized convolutions and GEMMs.
#pragma once

#include "optimizer/passes/quantized/match.h"

namespace strop {

// A bound on the magnitude of any sum of (x - x's zero point) * (w - w's zero point) in the layer,
// whatever its input holds. Infinite if the number of terms is dynamic.
double LargestSum(const Node& layer, const Dequantized& x, const DequantizedChannels& weights);

}  // namespace strop
