// The sum of each row of A, which corrects an int8 GEMM for its weights' zero points.
#include "kernels/microkernels/per_isa/tile_cursor.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

template <typename Vector>
HWY_INLINE hn::Vec<hn::FixedTag<int32_t, 4>> AddUpBlocks(Vector blocks) {
  if constexpr (sizeof(Vector) == 16) {
    return blocks;
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return AddUpBlocks(hn::LowerHalf(half, blocks) + hn::UpperHalf(half, blocks));
  }
}

[[maybe_unused]] HWY_FLATTEN void SumRows(const GemmBlock& block, int32_t* sums) {
  constexpr int kRows = 4;
  constexpr hn::ScalableTag<uint8_t> kBytes;
  const int64_t length = 4 * block.segment_k_groups - block.spare_bytes;
  const int64_t whole = length & -kVectorBytes;
  // Only whole k-groups can be left out of a load without AVX-512.
  const auto last_k_groups = hn::FirstN(kInts, (length - whole + 3) / 4);
  const auto last_bytes = hn::FirstN(kBytes, length - whole);
  const auto sums_of_eight = [](auto bytes) { return hn::BitCast(kInts, hn::SumsOf8(bytes)); };
  TileCursor cursor;
  for (int64_t first = 0; first < block.rows; first += kRows) {
    const char* inputs[kRows];
    Ints totals[kRows];
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      inputs[r] = block.input + cursor.input;
      totals[r] = SplatInt(0);
      // The last row is repeated to make up the number.
      if (first + r + 1 < block.rows) cursor.NextRow(block);
    }
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      const int64_t end = block.segments[segment] + whole;
      for (int64_t at = end - whole; at < end; at += kVectorBytes) {
        STROP_UNROLLED
        for (int r = 0; r < kRows; ++r) totals[r] += sums_of_eight(LoadAs(kBytes, inputs[r] + at));
      }
      if (whole == length) continue;
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) {
        const Ints last =
            hn::MaskedLoad(last_k_groups, kInts, reinterpret_cast<const int32_t*>(inputs[r] + end));
        totals[r] += sums_of_eight(hn::IfThenElseZero(last_bytes, hn::BitCast(kBytes, last)));
      }
    }
    // Only the even lanes have sums. This leaves one of each row in every 128 bits.
    const auto fold = [](Ints a, Ints b) {
      return hn::InterleaveLower(kInts, a, b) + hn::InterleaveUpper(kInts, a, b);
    };
    const Ints blocks =
        hn::InterleaveLower(kInts, fold(totals[0], totals[2]), fold(totals[1], totals[3]));
    StoreFirst(AddUpBlocks(blocks), sums + first, block.rows - first);
  }
}

}  // namespace

void AddRowSums(MicrokernelTable& ukernels) {
  // No CPU that lacks masked loads has an int8 GEMM.
  if constexpr (kVectorBytes > 16) ukernels.sum_rows = SumRows;
}

}  // namespace strop::simd::STROP_SIMD_ISA
