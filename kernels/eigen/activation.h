#pragma once

#include <cstdint>

#include "schema/ops/activation.h"

namespace strop {

// Vectorized, on the calling thread. `output` may be `input`.
void ApplyActivation(const Activation& activation, const float* input, float* output,
                     int64_t count);

}  // namespace strop
