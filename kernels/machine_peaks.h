// What this machine can do at best, on the threads of the current ThreadScope. Each measure takes
// some tens of milliseconds, and is 0 on a CPU that has no vector unit.
#pragma once

#include <cstddef>

namespace strop {

// Of float32, a multiply-add being two.
double MeasureOperationsPerSecond();

// Reading the same memory over and over, so from the nearest cache that holds it.
double MeasureBytesPerSecond(size_t working_set_bytes);

}  // namespace strop
