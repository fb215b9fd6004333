// Measures the machine's peak arithmetic and bandwidth for the roofline, on the threads of the
// current ThreadScope. Each takes some tens of milliseconds, and gives 0 on a CPU without
// microkernels.
#pragma once

#include <cstddef>

namespace strop {

// float32 operations, a multiply-add being two.
double MeasureOperationsPerSecond();

// Reads the working set over and over, and so measures the nearest cache that holds it.
double MeasureBytesPerSecond(size_t working_set_bytes);

}  // namespace strop
