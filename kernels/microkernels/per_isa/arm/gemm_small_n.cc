// GEMM for N of 1 to 3, where a vector of columns would be mostly empty. Vectors run along k
// instead, as in a dot product, and each accumulator's lanes are added up at the end.
#include "kernels/microkernels/per_isa/tile_cursor.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

using QuadTag = hn::FixedTag<float, 4>;

// The horizontal sums of four vectors, as one vector of four lanes.
HWY_INLINE hn::Vec<QuadTag> AddUpLanes(const Floats* sums) {
#if HWY_ARCH_ARM_A64
  return Floats(
      vpaddq_f32(vpaddq_f32(sums[0].raw, sums[1].raw), vpaddq_f32(sums[2].raw, sums[3].raw)));
#else
  const auto fold = [](Floats a, Floats b) {
    return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
  };
  return fold(fold(sums[0], sums[2]), fold(sums[1], sums[3]));
#endif
}

// The first `repeated` lanes overlap the vector before, and are masked out. Their weights are zero,
// but zero times an infinite input would give NaN.
template <int kMr, int kColumns>
HWY_INLINE void AddVectorOfKGroups(const char* const* inputs, int64_t at, int64_t repeated,
                                   const char* weights, Floats (&sums)[kMr * kColumns]) {
  STROP_UNROLLED
  for (int r = 0; r < kMr; ++r) {
    Floats k_groups = Load(inputs[r] + at);
    if (repeated > 0) k_groups = hn::IfThenZeroElse(hn::FirstN(kFloats, repeated), k_groups);
    STROP_UNROLLED
    for (int c = 0; c < kColumns; ++c) {
      Floats& sum = sums[r * kColumns + c];
      sum = hn::MulAdd(k_groups, Load(weights + c * kVectorBytes), sum);
    }
  }
}

// A short tile repeats its last row, which may be its own residual. So all rows are read before any
// is stored.
template <int kMr, int kColumns>
HWY_INLINE void FinishSmallNTile(const Epilogue& epilogue, const float* biases, const Floats* sums,
                                 const int64_t* outputs, int64_t rows) {
  constexpr QuadTag kQuad;
  constexpr int kCount = kMr * kColumns;
  const bool is_dense = rows >= kMr && outputs[kMr - 1] - outputs[0] == 4 * (kCount - kColumns);
  const auto offset_of = [&](int i) { return outputs[i / kColumns] + 4 * (i % kColumns); };
  hn::Vec<QuadTag> totals[kCount / 4];
  STROP_UNROLLED
  for (int i = 0; i < kCount; i += 4) {
    auto total = AddUpLanes(sums + i) + LoadAs(kQuad, biases + i);
    if (epilogue.residual != nullptr) {
      auto residuals = total;
      STROP_UNROLLED
      for (int lane = 0; lane < 4; ++lane) {
        residuals.raw[lane] =
            *reinterpret_cast<const float*>(epilogue.residual + offset_of(i + lane));
      }
      total = total + residuals;
    }
    const auto low = hn::Set(kQuad, epilogue.floats.low);
    const auto high = hn::Set(kQuad, epilogue.floats.high);
    totals[i / 4] = Clamp(total, low, high);
  }
  if (is_dense) {
    STROP_UNROLLED
    for (int i = 0; i < kCount; i += 4) Store(totals[i / 4], epilogue.output + outputs[0] + 4 * i);
    return;
  }
  STROP_UNROLLED
  for (int i = 0; i < kCount; ++i) {
    *reinterpret_cast<float*>(epilogue.output + offset_of(i)) = totals[i / 4].raw[i % 4];
  }
}

template <int kMr, int kColumns>
HWY_FLATTEN void MultiplySmallNTiles(const GemmBlock block) {
  static_assert(kMr * kColumns % 4 == 0);
  const Epilogue& epilogue = block.epilogue;
  const int64_t last_vector = 4 * block.segment_k_groups - kVectorBytes;
  const int64_t repeated = (kLanes - block.segment_k_groups % kLanes) % kLanes;
  float biases[kMr * kColumns];
  STROP_UNROLLED
  for (int i = 0; i < kMr * kColumns; ++i) {
    biases[i] = static_cast<const float*>(epilogue.bias)[i % kColumns];
  }
  TileCursor cursor;
  for (int64_t left = block.rows; left > 0; left -= kMr) {
    const char* inputs[kMr];
    int64_t outputs[kMr];
    if (left >= kMr) {
      cursor.TakeRows<kMr>(block, inputs, outputs);
    } else {
      // Fewer than MR rows are left. The last is repeated to fill the tile.
      STROP_UNROLLED
      for (int r = 0; r < kMr; ++r) {
        inputs[r] = block.input + cursor.input;
        outputs[r] = cursor.output;
        if (r + 1 < left) cursor.NextRow(block);
      }
    }
    Floats sums[kMr * kColumns];
    STROP_UNROLLED
    for (int i = 0; i < kMr * kColumns; ++i) sums[i] = Splat(0);
    const char* weights = block.weights;
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      const int64_t start = block.segments[segment];
      for (int64_t at = 0; at < last_vector; at += kVectorBytes) {
        AddVectorOfKGroups<kMr, kColumns>(inputs, start + at, 0, weights, sums);
        weights += kColumns * kVectorBytes;
      }
      AddVectorOfKGroups<kMr, kColumns>(inputs, start + last_vector, repeated, weights, sums);
      weights += kColumns * kVectorBytes;
    }

    FinishSmallNTile<kMr, kColumns>(epilogue, biases, sums, outputs, left);
  }
}

void MultiplySmallNBlock(const GemmBlock& block) {
  switch (block.columns) {
    case 1:
      return MultiplySmallNTiles<8, 1>(block);
    case 2:
      return MultiplySmallNTiles<4, 2>(block);
    default:
      return MultiplySmallNTiles<4, 3>(block);
  }
}

}  // namespace

void AddGemmSmallN(MicrokernelTable& ukernels) { ukernels.gemm_small_n = MultiplySmallNBlock; }

}  // namespace strop::simd::STROP_SIMD_ISA
