// Selects the microkernel tables that this CPU can run.
#pragma once

#include "absl/types/span.h"

#include "kernels/microkernels/table.h"

namespace strop::simd {

// Whether the CPU has SSE4.2 or NEON, the least that any table needs. --max-isa does not affect it.
bool HasMicrokernels();

// The tables that --max-isa allows, widest vectors first. Narrower ones suit tensors with few
// channels. When planning for another CPU (see CpuScope), they have that CPU's sizes and rates, and
// serve only for estimating and packing.
absl::Span<const MicrokernelTable> MicrokernelTables();
inline const MicrokernelTable& WidestMicrokernels() { return MicrokernelTables().front(); }

// For the cost model: roughly how many vector FMAs the table's instruction set does in a second.
double VectorsPerSecond(const MicrokernelTable& ukernels);

}  // namespace strop::simd
