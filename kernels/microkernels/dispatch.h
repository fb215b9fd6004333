// Makes a target's microkernel tables from the rows of list.h.
#pragma once

#include "absl/types/span.h"

#include "kernels/core/target.h"
#include "kernels/microkernels/table.h"

namespace strop::simd {

// Whether the CPU has SSE4.2 or NEON, the least that any table needs. --max-isa does not affect it.
bool HasMicrokernels();

// The target's tables, widest vectors first. Narrower ones suit tensors with few channels. They
// last for good. What this CPU cannot run has its numbers, for estimating and packing, but no
// functions other than Winograd's transform of weights.
absl::Span<const MicrokernelTable> MicrokernelTables(const Target& target);
inline const MicrokernelTable& WidestMicrokernels(const Target& target) {
  return MicrokernelTables(target).front();
}

const GemmMicrokernel& GemmMicrokernelOf(const MicrokernelTable& ukernels, GemmType gemm_type);

// How many lanes MicrokernelTable::gemm_small_n gives each of these columns, so that they fill an
// odd number of vectors. 1 if it does not take them.
int64_t SmallNLanes(const MicrokernelTable& ukernels, int64_t columns, bool is_arm);

// For the cost model: roughly how many vector FMAs the table's instruction set does in a second.
double VectorsPerSecond(const MicrokernelTable& ukernels, const Target& target);

}  // namespace strop::simd
