// The families of kernels, which the registry is made of.
#pragma once

#include "kernels/core/kernel.h"
#include "schema/support/family.h"

namespace strop {

// Of two kernels with equal estimates, the one from the earlier family is chosen.
absl::Span<const Family<KernelList>> KernelFamilies();

}  // namespace strop
