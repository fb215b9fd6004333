#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceIntegerProductKernels(KernelList& kernels);
void AddReferenceQuantizedKernels(KernelList& kernels);

}  // namespace strop
