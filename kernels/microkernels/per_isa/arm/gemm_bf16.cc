// The bfloat16 GEMM microkernel. It sums in float32, and rounds after the activation.
#include "kernels/microkernels/per_isa/arm/gemm_by_matrix.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// The tile has `vectors` vectors in each row. It is finished in memory, since any activation must
// come before the rounding.
HWY_NOINLINE void FinishTile(const GemmBlock& block, const TileRun& run, float32x4_t* tile,
                             intptr_t vectors, char* const* outputs) {
  const FloatEpilogue& floats = block.epilogue.floats;
  const auto for_each = [&](const auto& body) {
    float32x4_t* sum = tile;
    for (intptr_t r = 0; r < run.rows; ++r) {
      for (intptr_t v = 0; v < vectors; ++v) body(*sum++, outputs[r] + 8 * v);
    }
  };
  if (block.epilogue.residual != nullptr) {
    for_each([&](float32x4_t& sum, const char* output) {
      const auto* residual = reinterpret_cast<const uint16_t*>(output + run.residual_offset);
      sum += vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(residual), 16));
    });
  }
  if (floats.activation.kind != ActivationKind::kNone) {
    auto* all = reinterpret_cast<char*>(tile);
    ActivationArgs activation = floats.activation;
    activation.period = static_cast<int32_t>(vectors * kLanes);
    neon::ActivateRows(activation, &all, 1, run.rows * vectors * kLanes);
  }
  const float32x4_t low = vdupq_n_f32(floats.low);
  const float32x4_t high = vdupq_n_f32(floats.high);
  for_each([&](float32x4_t sum, char* output) {
    uint16x4_t rounded;
    asm("bfcvtn %0.4h, %1.4s" : "=w"(rounded) : "w"(Smaller(Larger(sum, low), high)));
    vst1_u16(reinterpret_cast<uint16_t*>(output), rounded);
  });
}

struct BFloat16Math : MatrixMath<BFloat16Math> {
  using Sum = float32x4_t;

  static HWY_INLINE Sum MultiplyAddMatrices(uint64x2_t a, Sum weights, Sum sum) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(weights));
    return sum;
  }

  // What follows a segment may be a NaN, which a weight of zero would not cancel.
  template <int kRows, typename Sums, typename TileState>
  static HWY_INLINE void AddSegment(const GemmBlock& block, intptr_t k_groups,
                                    TileOperands<kRows>& from, Sums& sums, TileState& /*state*/) {
    const intptr_t partial = block.spare_bytes > 0 ? 1 : 0;
    k_groups -= partial;
    AddWhileLeft<BFloat16Math, kKGroups>(k_groups, from, sums);
    for (k_groups += partial; k_groups > 0; --k_groups) {
      const uint64_t mask = ~uint64_t{0} >> (k_groups == 1 ? 8 * block.spare_bytes : 0);
      Add<1, true>(from.inputs, from.panel, sums, mask);
    }
  }

  template <int kPairs, int kSums, typename TileState>
  static HWY_INLINE void Finish(const GemmBlock& block, const TileRun& run, intptr_t /*tile*/,
                                Sum (&blocks)[kPairs][kSums], TileState& /*state*/,
                                char* const (&outputs)[2 * kPairs]) {
    Sum tile[2 * kPairs][kSums / 2];
    ToRows(blocks, tile);
    char* rows[2 * kPairs];
    STROP_UNROLLED
    for (int r = 0; r < 2 * kPairs; ++r) rows[r] = outputs[r];
    FinishTile(block, run, &tile[0][0], kSums / 2, rows);
  }
};

}  // namespace

void GemmBF16(const GemmBlock& block) { MultiplyBlock<BFloat16Math, kBF16Row>(block, 2); }

}  // namespace strop::simd::STROP_SIMD_ISA
