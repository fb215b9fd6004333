// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

inline void AddReferenceMathKernels(KernelList&) {}

}  // namespace strop
