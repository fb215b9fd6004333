// Operators that reshape, cut, join, index and resample tensors.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceMovementKernels(KernelList& kernels);

}  // namespace strop
