#include "kernels/onednn/onednn.h"

namespace strop {

void AddOneDnnKernels(KernelList& /*kernels*/) {}

bool LimitOneDnnIsa(Features /*allowed*/) { return true; }

std::string OneDnnVersion() { return ""; }

}  // namespace strop
