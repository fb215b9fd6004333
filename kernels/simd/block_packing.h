// Packs block-quantized weights into the panels of microkernels/blocks.h. The packing depends only
// on the weights and the vector width, so a table that is both gathered and multiplied is held
// once.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/microkernels/dispatch.h"
#include "schema/ops/quantized/blocks.h"

namespace strop::simd {

class BlockPanels {
 public:
  // Declines weights that are not constants, and blocks that are not whole chunks.
  static absl::Status Check(const Problem& problem);
  // Packs them unless the cache has that, and offers to stand in for the originals.
  BlockPanels(const Problem& problem, const MicrokernelTable& ukernels, WeightCache& cache);

  // For CompiledKernel::packed_inputs.
  static constexpr uint32_t kInputs =
      1U << kWeightsInput | 1U << kBlockScalesInput | 1U << kBlockZeroPointsInput;

  const BlockLayout& layout() const { return layout_; }
  int64_t columns() const { return columns_; }
  // NR.
  int64_t width() const { return width_; }
  int64_t count() const { return CeilDivide(columns_, width_); }
  // Of the weights alone.
  int64_t panel_bytes() const { return 4 * width_ * layout_.blocks * block_words(); }
  BlockPanel Panel(int64_t panel) const {
    const auto at = [&](const Bytes& bytes, int64_t step) {
      return reinterpret_cast<const char*>(bytes.data()) + panel * step;
    };
    return {at(weights_, panel_bytes()), at(scales_, layout_.blocks * layout_.scale_bytes),
            at(zero_points_, layout_.blocks * layout_.zero_point_bytes)};
  }

  // Writes the `depth` real weights of one column.
  void Dequantize(int64_t column, float* y) const;

 private:
  int64_t block_words() const { return layout_.block_chunks * layout_.bits / 2; }

  BlockLayout layout_{};
  int64_t columns_;
  int64_t width_;
  Bytes weights_;
  Bytes scales_;
  Bytes zero_points_;
};

}  // namespace strop::simd
