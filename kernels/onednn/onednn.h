// The oneDNN back end. A build without oneDNN implements this header in absent/.
#pragma once

#include <string>

#include "kernels/core/kernel.h"

namespace strop {

void AddOneDnnKernels(KernelList& kernels);

// False if oneDNN has already looked at the CPU.
bool LimitOneDnnIsa(Features allowed);

// "2.6.3", or empty.
std::string OneDnnVersion();

}  // namespace strop
