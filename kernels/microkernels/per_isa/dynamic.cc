// The loops around a dynamically quantized GEMM: ranges before it, and dequantizing after it.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

HWY_FLATTEN FloatRange RangeOfFloats(const float* x, int64_t count) {
  // Several of each, so that none waits for the one before it.
  constexpr int kCopies = 4;
  Floats low[kCopies];
  Floats high[kCopies];
  auto has_nan = hn::FirstN(kFloats, 0);
  STROP_UNROLLED
  for (int v = 0; v < kCopies; ++v) low[v] = high[v] = Splat(0);
  const auto include = [&](int v, Floats values) {
    low[v] = AtMost(low[v], values);
    high[v] = AtLeast(high[v], values);
    // Arm's minimum keeps a NaN by itself.
    if constexpr (!HWY_ARCH_ARM) has_nan = hn::Or(has_nan, hn::IsNaN(values));
  };
  int64_t i = 0;
  for (; i + kCopies * kLanes <= count; i += kCopies * kLanes) {
    STROP_UNROLLED
    for (int v = 0; v < kCopies; ++v) include(v, Load(x + i + v * kLanes));
  }
  for (; i < count; i += kLanes) include(0, LoadFirst(kFloats, x + i, count - i));
  STROP_UNROLLED
  for (int v = 1; v < kCopies; ++v) {
    low[0] = AtMost(low[0], low[v]);
    high[0] = AtLeast(high[0], high[v]);
  }
  if (!hn::AllFalse(kFloats, hn::Or(has_nan, hn::IsNaN(low[0])))) {
    return {__builtin_nanf(""), __builtin_nanf("")};
  }
  return {hn::GetLane(hn::MinOfLanes(kFloats, low[0])),
          hn::GetLane(hn::MaxOfLanes(kFloats, high[0]))};
}

HWY_FLATTEN int32_t SumOfBytes(const uint8_t* x, uint8_t flip, int64_t count) {
  const hn::ScalableTag<uint32_t> tag;
  const auto flips = hn::Set(tag, flip * 0x01010101U);
  const auto even_bytes = hn::Set(tag, 0x00FF00FF);
  auto sums = hn::Zero(tag);
  int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    const auto bytes = hn::Xor(hn::BitCast(tag, LoadAs(hn::ScalableTag<uint8_t>(), x + i)), flips);
    const auto pairs = hn::And(bytes, even_bytes) + hn::And(hn::ShiftRight<8>(bytes), even_bytes);
    sums = sums + hn::ShiftRight<16>(pairs + hn::ShiftLeft<16>(pairs));
  }
  uint32_t sum = hn::GetLane(hn::SumOfLanes(tag, sums));
  for (; i < count; ++i) sum += x[i] ^ flip;
  return static_cast<int32_t>(sum);
}

// kVectors vectors of every row, from `column` on. The last has `lanes` lanes.
template <int kVectors>
HWY_INLINE void DequantizeColumns(const SumsTile& tile, int64_t column, int64_t lanes) {
  Ints column_sums[kVectors];
  Floats scales[kVectors];
  Floats biases[kVectors];
  STROP_UNROLLED
  for (int v = 0; v < kVectors; ++v) {
    column_sums[v] = LoadAs(kInts, tile.column_sums + column + v * kLanes);
    scales[v] = Read(tile.column_scales, column + v * kLanes, lanes);
    biases[v] = LoadFirst(kFloats, tile.bias + column + v * kLanes, lanes);
  }
  const Floats low = Splat(tile.floats.low);
  const Floats high = Splat(tile.floats.high);
  const int32_t* sums = tile.sums + column;
  intptr_t at = column;
  for (const RowQuantization* row = tile.row_quantization; row != tile.row_quantization + tile.rows;
       ++row, sums += tile.sums_step, at += tile.output_step) {
    const Ints zero_point = SplatInt(row->zero_point);
    const Floats scale = Splat(row->scale);
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      Ints sum = LoadAs(kInts, sums + v * kLanes) - zero_point * column_sums[v];
      if (tile.column_zero_points != nullptr) {
        sum =
            sum - SplatInt(row->sum) * LoadAs(kInts, tile.column_zero_points + column + v * kLanes);
      }
      Floats y = ToFloats(sum) * (scale * scales[v]) + biases[v];
      if (tile.residual != nullptr)
        y = y + LoadFirst(kFloats, tile.residual + at + v * kLanes, lanes);
      StoreFirst(Clamp(y, low, high), tile.output + at + v * kLanes, lanes);
    }
  }
}

HWY_FLATTEN void DequantizeSums(const SumsTile& given) {
  // No store can change a copy, so its numbers stay in registers.
  const SumsTile tile = given;
  // A cache line of each row at a time, if the registers allow.
  constexpr int kVectors = kRegisters == 32 ? 16 / kLanes : 2;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= tile.columns; column += kVectors * kLanes) {
    DequantizeColumns<kVectors>(tile, column, kLanes);
  }
  for (; column < tile.columns; column += kLanes) {
    DequantizeColumns<1>(tile, column, tile.columns - column);
  }
  if (tile.floats.activation.kind == ActivationKind::kNone) return;
  constexpr int64_t kRowsAtOnce = 32;
  for (int64_t first = 0; first < tile.rows; first += kRowsAtOnce) {
    char* rows[kRowsAtOnce];
    const int64_t count = Least(tile.rows - first, kRowsAtOnce);
    for (int64_t r = 0; r < count; ++r) {
      rows[r] = reinterpret_cast<char*>(tile.output + (first + r) * tile.output_step);
    }
    ActivateRows(given.floats.activation, rows, count, tile.columns);
  }
}

}  // namespace

void AddDynamicQuantization(MicrokernelTable& ukernels) {
  ukernels.dynamic.range = RangeOfFloats;
  ukernels.dynamic.sum_bytes = SumOfBytes;
  ukernels.dynamic.dequantize_sums = DequantizeSums;
  if constexpr (!HWY_ARCH_ARM) AddGemmInRuns(ukernels);
}

}  // namespace strop::simd::STROP_SIMD_ISA
