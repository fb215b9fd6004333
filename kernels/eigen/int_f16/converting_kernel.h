// Elementwise operators on integers, bool and 16-bit floats, as plain loops that the compiler
// vectorizes. To keep the code small, loops exist only for a few types, and the others are
// converted to those in short runs.
#pragma once

#include <functional>

#include "kernels/core/kernel.h"

namespace strop {

void AddEigenIntF16Kernels(KernelList& kernels);
void AddEigenQuantizedKernels(KernelList& kernels);
void AddEigenInt8ArgMaxKernels(KernelList& kernels);

// Every input is dense, and `y` may be one of them.
using ConvertingLoop = std::function<void(const void* const* inputs, void* y, int64_t count)>;

// An elementwise kernel that broadcasts. The loop sees the inputs that are present, which are at
// most three, as `input_types`, and writes `output_type`. Any other type must be convertible.
Kernel ConvertingKernel(const Problem& problem, std::vector<DataType> input_types,
                        DataType output_type, ConvertingLoop loop);

}  // namespace strop
