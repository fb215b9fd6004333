// With AVX-VNNI nothing saturates. This reads the panels that were packed for AVX2, so that plans
// for that class of CPU still serve, and ignores their runs.
#include "kernels/microkernels/per_isa/x86/gemm_tile.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

struct PlainSumsMath {
  using Sum = Ints;
  using Weights = Ints;
  using KGroup = Ints;
  static constexpr int kSpareRegisters = 0;

  static HWY_INLINE Ints LoadWeights(const char* panel) { return LoadAs(kInts, panel); }
  static HWY_INLINE Ints Broadcast(const char* k_group) {
    int32_t bits = 0;
    __builtin_memcpy(&bits, k_group, sizeof(bits));
    return SplatInt(bits);
  }
  static HWY_INLINE Ints MultiplyAdd(Ints k_group, Ints weights, Ints sum) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(k_group.raw), "x"(weights.raw));
    return sum;
  }

  template <int kMr, int kNrVectors>
  static HWY_INLINE void Finish(const GemmBlock& block, Ints (&sums)[kMr][kNrVectors],
                                const int64_t* offsets) {
    char* const output = block.epilogue.output;
    STROP_UNROLLED
    for (int i = 0; i < kMr * kNrVectors; ++i) {
      Store(sums[i / kNrVectors][i % kNrVectors],
            output + offsets[i / kNrVectors] + i % kNrVectors * kVectorBytes);
    }
  }
};

}  // namespace

void GemmInRuns(const GemmBlock& block, const uint8_t* /*runs*/, int32_t* sums) {
  static constexpr int32_t kZeros[kRunPanelVectors * kLanes] = {};
  GemmBlock dense = block;
  dense.output_steps = {sizeof(kZeros), int64_t{sizeof(kZeros)} * block.line_length};
  dense.epilogue.bias = kZeros;
  dense.epilogue.output = reinterpret_cast<char*>(sums);
  MultiplyBlock<PlainSumsMath, kRunPanelVectors>(dense);
}

}  // namespace strop::simd::STROP_SIMD_ISA
