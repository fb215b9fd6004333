// What the depthwise kernel makes of a problem.
#pragma once

#include <vector>

#include "kernels/microkernels/microparams.h"
#include "kernels/simd/depthwise_loop.h"

namespace strop::simd {

struct DepthwiseChoice {
  const DepthwiseMicrokernel& microkernel() const {
    return ukernels->depthwise[static_cast<size_t>(type)];
  }

  // Null if the channels fill no table's vectors.
  const MicrokernelTable* ukernels = nullptr;
  DepthwiseType type = DepthwiseType::kF32;
};

struct CompiledDepthwise {
  // The microkernel does not subtract the input's zero point, so zero_point * (the sum of each
  // channel's weights) is subtracted from the bias instead. `bias` and `zero_point` may be null.
  void CorrectBias(const Problem& problem, const void* bias, const void* zero_point,
                   uint32_t* result) const;

  DepthwiseLoop LoopFor(const Problem& problem, const Target& target) const;

  DepthwiseChoice choice;
  Bytes weights;
  PreparedEpilogue epilogue;
  // 0 or ±128: what the microkernel adds to each 8-bit input.
  int32_t input_shift;
  // Corrected. Empty unless it is the same on every run, and not the model's own.
  std::vector<uint32_t> bias;
};

}  // namespace strop::simd
