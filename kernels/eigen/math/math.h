// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddEigenMathKernels(KernelList& kernels);

}  // namespace strop
