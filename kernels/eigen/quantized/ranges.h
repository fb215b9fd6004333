// Rounding floats to bytes by their own range, for the dynamically quantized operators.
#pragma once

#include <cstdint>

#include "schema/ops/quantized/dynamic.h"

namespace strop {

// RangeQuantization::Centred of each element.
void CentreByRange(const RangeQuantization& range, const float* x, int64_t count, int16_t* y);

}  // namespace strop
