// The float32 GEMM microkernel.
#include "kernels/microkernels/per_isa/x86/gemm_tile.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

struct FloatMath {
  using Sum = Floats;
  using Weights = Floats;
  using KGroup = Floats;
  static constexpr bool kActivates = true;
  // Sums that start from a large bias round each product at its magnitude.
  static constexpr bool kAddsBiasLast = !HWY_NATIVE_FMA;
  static constexpr int64_t kWeightBytes = kVectorBytes;
  static constexpr int kSpareRegisters = HWY_NATIVE_FMA ? 0 : 1;

  static HWY_INLINE Floats LoadWeights(const char* panel) { return Load(panel); }
  static HWY_INLINE Floats Broadcast(const char* k_group) {
    return Splat(*reinterpret_cast<const float*>(k_group));
  }
  static HWY_INLINE Floats MultiplyAdd(Floats k_group, Floats weights, Floats sum) {
    return hn::MulAdd(k_group, weights, sum);
  }

  template <int kMr, int kNrVectors>
  static HWY_INLINE void Start(const GemmBlock& block, int64_t /*first_row*/,
                               Floats (&sums)[kMr][kNrVectors]) {
    if constexpr (!kAddsBiasLast) return StartWithBias(block, sums);
    STROP_UNROLLED
    for (int i = 0; i < kMr * kNrVectors; ++i) sums[i / kNrVectors][i % kNrVectors] = Splat(0);
  }

  template <int kMr, int kNrVectors, typename Offsets>
  static HWY_INLINE void Finish(const GemmBlock& block, Floats (&sums)[kMr][kNrVectors],
                                const Offsets& offsets) {
    const Epilogue& epilogue = block.epilogue;
    const int64_t last_lanes = block.columns - (kNrVectors - 1) * kLanes;
    if constexpr (kAddsBiasLast) {
      STROP_UNROLLED
      for (int i = 0; i < kMr * kNrVectors; ++i) {
        sums[i / kNrVectors][i % kNrVectors] +=
            Load(static_cast<const float*>(epilogue.bias) + i % kNrVectors * kLanes);
      }
    }
    if (const char* residual = epilogue.residual) {
      STROP_UNROLLED
      for (int i = 0; i < kMr * kNrVectors; ++i) {
        const int r = i / kNrVectors;
        const int v = i % kNrVectors;
        sums[r][v] = sums[r][v] + LoadFirst(kFloats, residual + offsets[r] + v * kVectorBytes,
                                            v + 1 < kNrVectors ? kLanes : last_lanes);
      }
    }
    if (const float* slopes = epilogue.floats.activation.slopes) {
      STROP_UNROLLED
      for (int i = 0; i < kMr * kNrVectors; ++i) {
        Floats& sum = sums[i / kNrVectors][i % kNrVectors];
        sum = ScaleNegatives(sum, Load(slopes + i % kNrVectors * kLanes));
      }
    }
    const Floats low = Splat(epilogue.floats.low);
    const Floats high = Splat(epilogue.floats.high);
    char* const output = epilogue.output;
    STROP_UNROLLED
    for (int i = 0; i < kMr * kNrVectors; ++i) {
      const int r = i / kNrVectors;
      const int v = i % kNrVectors;
      StoreFirst(Clamp(sums[r][v], low, high), output + offsets[r] + v * kVectorBytes,
                 v + 1 < kNrVectors ? kLanes : last_lanes);
    }
  }
};

}  // namespace

void GemmF32(const GemmBlock& block) {
  static_assert(kF32Row.lanes == kLanes);
  if (block.epilogue.floats.activation.kind == ActivationKind::kPRelu) {
    // Finish applies the slopes in registers, which leaves no second pass.
    GemmBlock in_one_pass = block;
    in_one_pass.epilogue.floats.activation.kind = ActivationKind::kNone;
    return GemmF32(in_one_pass);
  }
  MultiplyBlock<FloatMath, kF32Row.max_nr_vectors>(block);
}

}  // namespace strop::simd::STROP_SIMD_ISA
