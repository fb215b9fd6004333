#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceLstmCellKernel(KernelList& kernels);

}  // namespace strop
