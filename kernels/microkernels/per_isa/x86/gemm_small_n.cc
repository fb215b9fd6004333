// GEMM for a few columns that would leave lanes empty. Each column gets kFold lanes, which take
// consecutive values of k and are added up at the end. So 24 columns fill three vectors of 16, at
// two values of k a step, and a single column is a dot product.
#include "kernels/microkernels/per_isa/x86/even_rows.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Repeats kFold floats through a vector.
template <int kFold>
HWY_INLINE Floats LoadRepeated(const char* data) {
  if constexpr (kFold == kLanes) {
    return Load(data);
  } else if constexpr (kFold == 2) {
    double both = 0;
    __builtin_memcpy(&both, data, sizeof(both));
    return hn::BitCast(kFloats, hn::Set(hn::ScalableTag<double>(), both));
  } else if constexpr (kFold == 4) {
    return hn::LoadDup128(kFloats, reinterpret_cast<const float*>(data));
  } else {
#if HWY_TARGET == HWY_AVX3
    return Floats{_mm512_broadcast_f32x8(_mm256_loadu_ps(reinterpret_cast<const float*>(data)))};
#endif
  }
}

// Adds up each kFold consecutive lanes of kCount vectors. The totals fill the first of them.
template <int kFold, int kCount>
HWY_INLINE void AddUpFolds(Floats* sums) {
  if constexpr (kFold > 1) {
    STROP_UNROLLED
    for (int i = 0; i < kCount; i += 2) {
      const Floats next = sums[Least(i + 1, kCount - 1)];
      sums[i / 2] = hn::ConcatEven(kFloats, next, sums[i]) + hn::ConcatOdd(kFloats, next, sums[i]);
    }
    AddUpFolds<kFold / 2, (kCount + 1) / 2>(sums);
  }
}

// The totals are the tile's rows, one after the other. So are `biases`.
template <int kMr, int kColumns>
HWY_INLINE void FinishSmallNTile(const GemmBlock& block, const float* biases, const Floats* totals,
                                 int64_t offset) {
  constexpr int kCount = kMr * kColumns;
  constexpr int64_t kRowBytes = 4 * kColumns;
  const Epilogue& epilogue = block.epilogue;
  const EvenOffsets rows(offset, block.output_steps.step);
  const Floats low = Splat(epilogue.floats.low);
  const Floats high = Splat(epilogue.floats.high);
  char* const output = epilogue.output;
  const auto finish = [&](const char* residual, char* results) {
    STROP_UNROLLED
    for (int i = 0; i < kCount; i += kLanes) {
      Floats total = totals[i / kLanes] + Load(biases + i);
      if (residual != nullptr) total += LoadFirst(kFloats, residual + 4 * i, kCount - i);
      StoreFirst(Clamp(total, low, high), results + 4 * i, kCount - i);
    }
  };
  if (kMr == 1 || block.output_steps.step == kRowBytes) {
    return finish(epilogue.residual != nullptr ? epilogue.residual + offset : nullptr,
                  output + offset);
  }
  alignas(kVectorBytes) char dense[(4 * kCount + kVectorBytes - 1) & -kVectorBytes];
  for (int r = 0; epilogue.residual != nullptr && r < kMr; ++r) {
    __builtin_memcpy(dense + r * kRowBytes, epilogue.residual + rows[r], kRowBytes);
  }
  finish(epilogue.residual != nullptr ? dense : nullptr, dense);
  STROP_UNROLLED
  for (int r = 0; r < kMr; ++r)
    __builtin_memcpy(output + rows[r], dense + r * kRowBytes, kRowBytes);
}

// Computes as many whole tiles as `rows` has, which are all in the cursor's line.
template <int kFold, int kMr, int kVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplySmallNTiles(const GemmBlock& block, const float* biases,
                                                  TileCursor& cursor, int64_t rows) {
  const int64_t input_step = block.input_steps.step;
  const int64_t whole_steps = block.segment_k_groups / kFold;
  const int64_t repeated = -block.segment_k_groups & (kFold - 1);
  const auto is_repeated =
      hn::RebindMask(kFloats, hn::And(hn::Iota(kInts, 0), SplatInt(kFold - 1)) <
                                  SplatInt(static_cast<int32_t>(repeated)));
  const char* input = block.input + cursor.input;
  int64_t output = cursor.output;
  for (int64_t left = rows; left >= kMr; left -= kMr) {
    Floats sums[kMr * kVectors];
    STROP_UNROLLED
    for (int i = 0; i < kMr * kVectors; ++i) sums[i] = Splat(0);
    const char* panel = block.weights;
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      EvenRows<kMr> inputs(input + block.segments[segment], input_step);
      const auto add_step = [&](bool overlaps) {
        Floats weights[kVectors];
        STROP_UNROLLED
        for (int v = 0; v < kVectors; ++v, panel += kVectorBytes) weights[v] = Load(panel);
        STROP_UNROLLED
        for (int r = 0; r < kMr; ++r) {
          Floats x = LoadRepeated<kFold>(inputs[r]);
          // Their weights are zero, but zero times an infinite input would give NaN.
          if (overlaps) x = hn::IfThenZeroElse(is_repeated, x);
          STROP_UNROLLED
          for (int v = 0; v < kVectors; ++v) {
            sums[r * kVectors + v] = hn::MulAdd(x, weights[v], sums[r * kVectors + v]);
          }
        }
      };
      const char* end = panel + whole_steps * kVectors * kVectorBytes;
      while (panel < end) {
        add_step(false);
        inputs.Skip(4 * kFold);
      }
      if (repeated == 0) continue;
      inputs.Skip(-4 * repeated);
      add_step(true);
    }
    AddUpFolds<kFold, kMr * kVectors>(sums);
    FinishSmallNTile<kMr, kVectors * kLanes / kFold>(block, biases, sums, output);
    input += kMr * input_step;
    output += kMr * block.output_steps.step;
  }
  cursor.SkipInLine(block, rows - rows % kMr);
}

template <int kFold, int kVectors>
void MultiplySmallN(const GemmBlock& block) {
  constexpr int kColumns = kVectors * kLanes / kFold;
  // Registers hold the tile, a step of the weights and one input.
  constexpr int kMr = kVectors == 1 ? kRegisters / 2 : kVectors == 3 ? kRegisters / 4 : 4;
  float biases[kMr * kColumns + kLanes] = {};
  for (int r = 0; r < kMr; ++r)
    __builtin_memcpy(biases + r * kColumns, block.epilogue.bias, 4 * kColumns);
  TileCursor cursor;
  for (int64_t left = block.rows; left > 0; left -= block.line_length) {
    const int64_t rows = Least(left, block.line_length);
    const int64_t output = cursor.output;
    if (rows >= kMr) MultiplySmallNTiles<kFold, kMr, kVectors>(block, biases, cursor, rows);
    if (rows % kMr >= 4) MultiplySmallNTiles<kFold, 4, kVectors>(block, biases, cursor, rows % kMr);
    if (rows % 4 > 0) MultiplySmallNTiles<kFold, 1, kVectors>(block, biases, cursor, rows % 4);
    ActivateEvenRows(block, output, rows);
  }
}

// Finds the fold at which the columns fill an odd number of vectors.
template <int kFold = kLanes>
void MultiplySmallNBlock(const GemmBlock& block) {
  const int64_t lanes = block.columns * kFold;
  if (lanes == kLanes) return MultiplySmallN<kFold, 1>(block);
  if (lanes == 3 * kLanes) return MultiplySmallN<kFold, 3>(block);
  if constexpr (kFold > 2) {
    MultiplySmallNBlock<kFold / 2>(block);
  } else if constexpr (kRegisters == 32) {
    MultiplySmallN<kFold, 5>(block);
  }
}

}  // namespace

void AddGemmSmallN(MicrokernelTable& ukernels) { ukernels.gemm_small_n = MultiplySmallNBlock<>; }

}  // namespace strop::simd::STROP_SIMD_ISA
