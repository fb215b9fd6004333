// Which compilations of the inner loops this CPU can run.
#pragma once

#include "absl/types/span.h"

#include "kernels/microkernels/table.h"

namespace strop::simd {

// Whatever the instruction set's limit.
bool HasVectorUnit();

// Under the limit, and widest first. Narrower ones suit tensors with few channels. Those of a
// foreign CPU (see CpuScope) have its numbers, and cannot run its kernels.
absl::Span<const VectorUnit> VectorUnits();
inline const VectorUnit& WidestUnit() { return VectorUnits().front(); }

// Roughly how many vectors of multiply-adds the unit finishes in a second.
double VectorsPerSecond(const VectorUnit& unit);

}  // namespace strop::simd
