#include "kernels/microkernels/per_isa/gemm_tile.h"

namespace strop::simd::STROP_SIMD_UNIT {
namespace {

struct FloatMath {
  using Sum = Floats;
  using Weights = Floats;
  using Word = Floats;
  static constexpr int kSpareRegisters = HWY_NATIVE_FMA ? 0 : 1;

  static HWY_INLINE Floats LoadWeights(const char* panel) { return Load(panel); }
  static HWY_INLINE Floats Broadcast(const char* word) {
    return Splat(*reinterpret_cast<const float*>(word));
  }
  static HWY_INLINE Floats MultiplyAdd(Floats word, Floats weights, Floats sum) {
    return hn::MulAdd(word, weights, sum);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void Finish(const ProductBlock& block, Floats (&sums)[kRows][kVectors],
                                const int64_t* offsets) {
    const Epilogue& epilogue = block.epilogue;
    const int64_t last_lanes = block.columns - (kVectors - 1) * kLanes;
    if (const char* residual = epilogue.residual) {
      STROP_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i) {
        const int r = i / kVectors;
        const int v = i % kVectors;
        sums[r][v] = sums[r][v] + LoadFirst(kFloats, residual + offsets[r] + v * kVectorBytes,
                                            v + 1 < kVectors ? kLanes : last_lanes);
      }
    }
    const Floats low = Splat(epilogue.floats.low);
    const Floats high = Splat(epilogue.floats.high);
    char* const output = epilogue.output;
    STROP_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int r = i / kVectors;
      const int v = i % kVectors;
      StoreFirst(Clamp(sums[r][v], low, high), output + offsets[r] + v * kVectorBytes,
                 v + 1 < kVectors ? kLanes : last_lanes);
    }
    if (epilogue.floats.then.curve == Curve::kNone) return;
    char* rows[kRows];
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) rows[r] = output + offsets[r];
    ActivateRows(epilogue.floats.then, rows, kRows, block.columns);
  }
};

}  // namespace

void AddFloatProduct(VectorUnit& unit) {
  constexpr int kMostVectors = kRegisters == 32 ? 4 : HWY_TARGET == HWY_AVX2 ? 3 : 2;
  unit.float_product = {MultiplyBlock<FloatMath, kMostVectors>, kMostVectors, 1};
}

}  // namespace strop::simd::STROP_SIMD_UNIT
