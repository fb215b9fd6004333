// Runs a bf16 problem on a float32 kernel: the operands are widened, and the result is rounded.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

// The same problem in float32. Its constants are converted lazily, when a kernel loads them.
Problem InFloat32(Problem problem);

// The time that the conversions add to the float32 kernel's.
double WideningSeconds(const Problem& problem);

// `inner` is prepared for `wide`, which is InFloat32(problem). There is one output, and no input
// after a residual.
Kernel WidenedKernel(const Problem& problem, Problem wide, Kernel inner, WeightCache& weights);

}  // namespace strop
