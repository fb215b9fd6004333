// The cost model: rough seconds on one core. Only the ratios matter, to rank kernels and to weigh
// them against layout conversions.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

// Operations per second of the vector units that oneDNN uses on this CPU.
double PeakOperationsPerSecond();

// Reading or writing this much, mostly in the outer caches.
double MemorySeconds(double bytes);

// The same where the order of the elements changes, which takes about twice as long.
inline double ReorderSeconds(double bytes) { return 2 * MemorySeconds(bytes); }

// The problem's arithmetic at this rate, plus its memory traffic.
double Seconds(const Problem& problem, double operations_per_second);

// The same at a rate typical of the back end.
double UsualSeconds(const Problem& problem, Backend backend);

}  // namespace strop
