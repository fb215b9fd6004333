// What the Winograd kernels make of a problem.
#pragma once

#include "kernels/microkernels/microparams.h"
#include "kernels/simd/winograd_convolution.h"

namespace strop::simd {

struct CompiledWinograd {
  WinogradLayer layer;
  Bytes weights;
  PreparedEpilogue epilogue;
};

}  // namespace strop::simd
