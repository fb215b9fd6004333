// Operators that reshape, cut, join, index and resample tensors.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

inline void AddEigenMovementKernels(KernelList&) {}

}  // namespace strop
