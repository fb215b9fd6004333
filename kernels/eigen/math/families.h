// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

// Each leaves the back end and the types of its kernels for the caller to fill in.
void AddEigenUnaryKernels(KernelList& kernels);
void AddEigenArithmeticKernels(KernelList& kernels);
void AddEigenChainKernel(KernelList& kernels);
void AddEigenReductionKernels(KernelList& kernels);
void AddEigenSoftmaxKernels(KernelList& kernels);
void AddEigenNormalizationKernels(KernelList& kernels);

// An estimate that declines unless every input and output is float32.
absl::StatusOr<double> EstimateAllFloat32(const Problem& problem, const Target& target);

// For a phase's task cost: one element of a vectorized exponential, or the like.
inline constexpr int64_t kTranscendentalCost = 6;

}  // namespace strop
