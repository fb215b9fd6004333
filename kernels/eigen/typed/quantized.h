// The steps of schema/ops/quantized/quantized.h, on whole numbers that are held as floats. Outputs
// may be the memory of an input.
#pragma once

#include "schema/ops/quantized/quantized.h"

namespace strop {

void ApplySaturation(const Saturation& saturation, const float* scaled, float* y, int64_t count);
void AddQuantizedPairs(const QuantizedPair& pair, const float* a, const float* b, float* y,
                       int64_t count);

}  // namespace strop
