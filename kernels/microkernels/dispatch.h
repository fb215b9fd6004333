// Which compilations of the inner loops this CPU can run.
#pragma once

#include "absl/types/span.h"

#include "kernels/microkernels/table.h"

namespace strop::simd {

// Whatever the instruction set's limit.
bool HasMicrokernels();

// Under the limit, and widest first. Narrower ones suit tensors with few channels. Those of a
// foreign CPU (see CpuScope) have its numbers, and cannot run its kernels.
absl::Span<const MicrokernelTable> MicrokernelTables();
inline const MicrokernelTable& WidestMicrokernels() { return MicrokernelTables().front(); }

// Roughly how many vectors of multiply-adds the unit finishes in a second.
double VectorsPerSecond(const MicrokernelTable& ukernels);

}  // namespace strop::simd
