// The int8 epilogue, for sums that lie in memory.
#include "kernels/microkernels/per_isa/requantize.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

void RequantizeSums(const int32_t* sums, int64_t rows, int64_t columns, const Epilogue& epilogue) {
  constexpr int64_t kTileRows = 8;
  constexpr int64_t kTileVectors = 4;
  const auto* bias = static_cast<const int32_t*>(epilogue.bias);
  const int64_t size = epilogue.integers->kind == IntegerEpilogue::Kind::kAccumulator ? 4 : 1;
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const int64_t height = Least(kTileRows, rows - first);
    for (int64_t column = 0; column < columns; column += kTileVectors * kLanes) {
      const int64_t width = Least(kTileVectors * kLanes, columns - column);
      Ints tile[kTileRows * kTileVectors];
      int64_t offsets[kTileRows];
      Ints* next = tile;
      for (int64_t r = 0; r < height; ++r) {
        const int64_t start = (first + r) * columns + column;
        offsets[r] = size * start;
        for (int64_t i = 0; i < width; i += kLanes) {
          *next++ =
              LoadFirst(kInts, sums + start + i, width - i) + LoadAs(kInts, bias + column + i);
        }
      }
      RequantizeTile(tile, (width + kLanes - 1) / kLanes, offsets, height, column, width, epilogue);
    }
  }
}

}  // namespace

void AddRequantizeSums(MicrokernelTable& ukernels) { ukernels.requantize_sums = RequantizeSums; }

}  // namespace strop::simd::STROP_SIMD_ISA
