#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceQuantizedConvMatMulKernels(KernelList& kernels);
void AddReferenceQuantizedKernels(KernelList& kernels);

}  // namespace strop
