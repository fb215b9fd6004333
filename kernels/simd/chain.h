// Float elementwise operators as the steps that the elementwise microkernels take.
#pragma once

#include "kernels/microkernels/elementwise.h"
#include "schema/graph/problem.h"
#include "schema/ops/math/chain.h"

namespace strop::simd {

constexpr Transcendental TranscendentalOf(ChainStep::Op op) {
  return static_cast<Transcendental>(static_cast<int>(op) - static_cast<int>(ChainStep::Op::kLog));
}
static_assert(TranscendentalOf(ChainStep::Op::kCos) == Transcendental::kCos);

// For an operator that is one of Transcendental.
Transcendental TranscendentalOf(OpId op);

// For any operator but ElementwiseChain.
absl::StatusOr<ChainStep> OnlyStepOf(const Problem& problem);

}  // namespace strop::simd
