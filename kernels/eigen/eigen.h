// The Eigen back end: portable float32 kernels, for whatever oneDNN lacks or does slowly.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/eigen/math/math.h"
#include "kernels/eigen/movement/movement.h"

namespace strop {

inline void AddEigenKernels(KernelList& kernels) {
  AddEigenMathKernels(kernels);
  AddEigenMovementKernels(kernels);
}

}  // namespace strop
