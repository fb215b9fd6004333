// The microkernels for block-quantized weights, which stay packed in 4 or 8 bits. The terms are
// those of gemm.h, and these:
//
//   block  The weights of one column, along k, that share a scale and a zero point.
//   chunk  16 weights along k. A block is a whole number of chunks.
//   run    The chunks whose integer products are summed before they are scaled: a block, or as much
//          of it as the instruction set's accumulators hold.
//
// The packed weights are unsigned. An integer product subtracts only the middle of their range, and
// `finish` makes up for the zero points from the input's sum over each block.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"

namespace strop::simd {

inline constexpr int64_t kBlockChunk = 16;

enum class BlockNumber : uint8_t { kNone, kU8, kBF16, kF16, kF32 };

struct BlockLayout {
  int64_t depth;
  int64_t blocks;
  int64_t block_chunks;
  int64_t run_chunks;
  int bits;
  BlockNumber scales;
  BlockNumber zero_points;
  // The zero point that stands for the middle of the weights' range.
  float middle_zero_point;
  // Of one block, across a panel.
  int64_t scale_bytes;
  int64_t zero_point_bytes;
};

// In each of these, the next panel's part follows.
struct BlockPanel {
  // [4-byte word along k][column].
  const char* weights;
  // [block][column].
  const char* scales;
  const char* zero_points;
};

// One core reads two distant streams from memory a third faster than one.
inline constexpr int kBlockStreams = 2;

struct BlockStream {
  BlockPanel panel;
  float* products;
};

// Rows of the input, on their way to int8. See RoundBlockInput in common/block_weights.h.
struct BlockInput {
  const float* x;
  int64_t rows;
  // 1, or BlockMicrokernels::tile_rows. A short tile is filled with zeros.
  int64_t tile_rows;
  bool has_range_per_block;
  bool is_asymmetric;
  // For each run: the rows' scales and the starts of their accumulators, 4 bytes each, and then the
  // int8s, in an order that is the microkernels' own.
  char* staged;
  // For each row of the tile: its sum over each block, and then minus its real zero point.
  float* sums;
};

// The last step for some rows of one panel.
struct BlockResults {
  // [row][column of the panel].
  float* products;
  int64_t rows;
  // As in BlockInput. Null for a product of floats.
  const float* sums;
  // For an asymmetric input, the sum of each column's real weights. Else null.
  const float* column_sums;
  int64_t columns;
  // From row to row of the output, in bytes.
  int64_t output_step;
  // Its bias may be null, and is read only as far as `columns`.
  Epilogue epilogue;
};

struct BlockMicrokernels {
  const char* name;
  // Vectors across a panel. It is the same for all rows of list.h with as many lanes.
  int panel_vectors;
  int tile_rows;
  int most_run_chunks;
  // For the cost model: int8 multiply-adds per lane and cycle, relative to float32.
  float rate;

  void (*quantize)(const BlockLayout& layout, const BlockInput& input);
  // One staged row times kBlockStreams panels.
  void (*multiply_row)(const BlockLayout& layout, const BlockStream* streams, const char* staged);
  // For many rows: gives each weight a byte, and each run float32 scales.
  void (*unpack)(const BlockLayout& layout, const BlockPanel& panel, char* unpacked);
  // Staged tiles times an unpacked panel. It prefetches the packed weights at `next`.
  void (*multiply_tiles)(const BlockLayout& layout, const char* unpacked, const char* staged,
                         int64_t tiles, const char* next, float* products);

  // One row of floats, padded with zeros to whole blocks, times a panel whose zero points are
  // whole.
  void (*multiply_floats)(const BlockLayout& layout, const BlockPanel& panel, const float* x,
                          float* products);
  // Makes a panel for the float32 GEMM from some of the chunks.
  void (*dequantize)(const BlockLayout& layout, const BlockPanel& panel, int64_t first_chunk,
                     int64_t chunks, float* weights);
  void (*finish)(const BlockLayout& layout, const BlockPanel& panel, const BlockResults& results);
};

}  // namespace strop::simd
