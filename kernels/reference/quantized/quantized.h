#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceBlockKernels(KernelList& kernels);
void AddReferenceDynamicKernels(KernelList& kernels);
void AddReferenceQuantizedConvMatMulKernels(KernelList& kernels);
void AddReferenceQuantizedKernels(KernelList& kernels);

}  // namespace strop
