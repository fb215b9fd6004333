// What the direct kernels of convolutions and matrix products make of a problem.
#pragma once

#include <optional>
#include <vector>

#include "kernels/microkernels/microparams.h"
#include "kernels/simd/direct_convolution.h"

namespace strop::simd {

// A planar (NCHW) input is interleaved while it is staged, which pays only for the colour channels
// of a network's first layer.
inline constexpr int64_t kMostPlainChannels = 4;
// With fewer, the activation is a pass of its own over the whole output. Applied to each row, it
// would leave most lanes idle.
inline constexpr int64_t kFewestColumnsToActivate = 8;

// A problem at its present sizes: `batch` times the same parts.
struct ConvGemmWork {
  explicit ConvGemmWork(const Problem& problem);

  absl::Status Check(const Problem& problem) const;
  // Constant weights have a batch of one matrix at every size or at none.
  bool PacksOnce(const Problem& problem) const;
  // Whether threads take whole matrices of the batch. If there are too few to balance, threads
  // split each matrix instead.
  bool SplitsBatch(int threads) const { return batch > 1 && (batch % threads == 0 || batch > 8); }

  std::optional<GemmShape> matrices;
  ConvolutionParts parts;
  int64_t batch;
};

struct CompiledConvGemm {
  struct Part {
    WeightPacking packing;
    Bytes weights;
    // Padded and corrected. Empty unless it is the same on every run.
    std::vector<uint32_t> bias;
  };

  DirectOptions options;
  // The epilogue has multipliers for this many columns of each group.
  int64_t columns;
  PreparedEpilogue epilogue;
  // Set if one multiplier serves any number of columns.
  std::optional<float> only_multiplier;
  // Empty if the weights are packed into scratch memory on every run.
  std::vector<Part> parts;
};

}  // namespace strop::simd
