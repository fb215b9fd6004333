// Operators that reshape, cut, join, index and resample tensors.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddEigenMovementKernels(KernelList& kernels);

}  // namespace strop
