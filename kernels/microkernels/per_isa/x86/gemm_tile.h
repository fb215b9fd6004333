// The body of every x86 GEMM microkernel, in the terms of microkernels/gemm.h. An MR x NR tile of
// accumulators stays in registers, while each k-group of A is broadcast and multiplied by a row of
// the panel. `Math` supplies the types and instructions:
//
//   Sum, Weights, KGroup               vector types
//   LoadWeights(p), Broadcast(p)       a vector of the panel, and one k-group in every lane
//   MultiplyAdd(k_group, weights, sum)
//   Start(block, first row, sums)      sets the accumulators to the bias
//   Finish(block, sums, output offsets)   the epilogue, but for ActivateRows
//   kActivates                         whether that may have to follow
//   kWeightBytes                       how much of the panel LoadWeights reads
//   kSpareRegisters                    how many temporaries MultiplyAdd needs
#pragma once

#include "kernels/microkernels/per_isa/x86/even_rows.h"

namespace strop::simd::STROP_SIMD_ISA {

inline constexpr int64_t kCacheLine = 64;

// Each row of a tile needs a general register for its pointer, and x86-64 has few of those.
// WebAssembly's engines load all of a k-group before they multiply, which takes more vectors.
inline constexpr int kMaxMr = HWY_ARCH_WASM ? 4 : 8;

// The MR for an NR of `vectors`. Registers hold the tile, a row of the panel and one broadcast.
template <typename Math>
constexpr int MrFor(int vectors) {
  const int rows = (kRegisters - vectors - 1 - Math::kSpareRegisters) / vectors;
  return rows < kMaxMr ? rows : kMaxMr;
}

template <typename Sum, int kMr, int kNrVectors>
HWY_INLINE void StartWithBias(const GemmBlock& block, Sum (&sums)[kMr][kNrVectors]) {
  const auto* bias = static_cast<const char*>(block.epilogue.bias);
  STROP_UNROLLED
  for (int i = 0; i < kMr * kNrVectors; ++i) {
    sums[i % kMr][i / kMr] = LoadAs(hn::DFromV<Sum>(), bias + i / kMr * kVectorBytes);
  }
}

// The rank-1 update: adds one k-group of each row of A, times one row of the panel, to the tile.
template <typename Math, int kMr, int kNrVectors, typename Rows>
HWY_INLINE void AddKGroup(const Rows& inputs, int64_t at, const char* panel,
                          typename Math::Sum (&sums)[kMr][kNrVectors]) {
  typename Math::Weights weights[kNrVectors];
  STROP_UNROLLED
  for (int v = 0; v < kNrVectors; ++v)
    weights[v] = Math::LoadWeights(panel + v * Math::kWeightBytes);
  STROP_UNROLLED
  for (int r = 0; r < kMr; ++r) {
    const typename Math::KGroup k_group = Math::Broadcast(inputs[r] + at);
    STROP_UNROLLED
    for (int v = 0; v < kNrVectors; ++v)
      sums[r][v] = Math::MultiplyAdd(k_group, weights[v], sums[r][v]);
  }
}

struct BlockCursor : TileCursor {
  int64_t row = 0;
};

// Whole tiles within one line. Their rows are evenly spaced, which spares them most of the set-up
// of MultiplyTiles: with a short k that is as much as the products.
template <typename Math, int kMr, int kNrVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplyEvenTiles(const GemmBlock& block, BlockCursor& cursor,
                                                int64_t count) {
  constexpr int64_t kPanelStep = kNrVectors * Math::kWeightBytes;
  const int64_t input_step = block.input_steps.step;
  const char* input = block.input + cursor.input;
  const char* ahead = cursor.ahead;
  const int64_t ahead_step = cursor.ahead_step;
  int64_t output = cursor.output;
  for (int64_t row = cursor.row, end_row = row + count * kMr; row < end_row; row += kMr) {
    typename Math::Sum sums[kMr][kNrVectors];
    Math::Start(block, row, sums);
    const char* panel = block.weights;
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      EvenRows<kMr> rows(input + block.segments[segment], input_step);
      const char* const end = panel + block.segment_k_groups * kPanelStep;
      for (; panel < end; panel += kPanelStep, rows.Skip(4)) {
        if constexpr (kNrVectors > 1) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += ahead_step;
        }
        AddKGroup<Math>(rows, 0, panel, sums);
      }
    }
    input += kMr * input_step;
    Math::Finish(block, sums, EvenOffsets(output, block.output_steps.step));
    output += kMr * block.output_steps.step;
  }
  if constexpr (Math::kActivates) ActivateEvenRows(block, cursor.output, count * kMr);
  cursor.ahead = ahead;
  cursor.row += count * kMr;
  cursor.SkipInLine(block, count * kMr);
}

template <typename Math, int kMr, int kNrVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplyTiles(const GemmBlock& block, BlockCursor& position,
                                            int64_t count) {
  using Sum = typename Math::Sum;
  // A small tile has too few accumulators to hide the latency of an FMA. So it keeps several copies
  // of them, gives each its share of the k-groups, and adds the copies at the end.
  // With a short MR, large blocks end in tiles of two rows too, which must sum as whole ones do.
  constexpr int kFewestInOneCopy = kMaxMr > kFewestAlikeRows ? kFewestAlikeRows : 2;
  constexpr int kCopies = kMr >= kFewestInOneCopy ? 1
                          : kMr * kNrVectors <= 2 ? 4
                          : kMr * kNrVectors <= 4 ? 2
                                                  : 1;
  constexpr int64_t kPanelStep = kNrVectors * Math::kWeightBytes;
  const hn::DFromV<Sum> tag;
  BlockCursor cursor = position;
  for (; count > 0; --count) {
    const char* inputs[kMr];
    int64_t outputs[kMr];
    Sum sums[kCopies][kMr][kNrVectors];
    cursor.TakeRows<kMr>(block, inputs, outputs);
    Math::Start(block, cursor.row, sums[0]);
    cursor.row += kMr;
    STROP_UNROLLED
    for (int i = kMr * kNrVectors; i < kCopies * kMr * kNrVectors; ++i) {
      sums[i / (kMr * kNrVectors)][i / kNrVectors % kMr][i % kNrVectors] = hn::Zero(tag);
    }

    const char* panel = block.weights;
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      int64_t at = block.segments[segment];
      const int64_t end = at + 4 * block.segment_k_groups;
      if constexpr (kCopies > 1) {
        for (; at + 4 * kCopies <= end; at += 4 * kCopies, panel += kCopies * kPanelStep) {
          AddKGroup<Math>(inputs, at, panel, sums[0]);
          AddKGroup<Math>(inputs, at + 4, panel + kPanelStep, sums[1]);
          if constexpr (kCopies == 4) {
            AddKGroup<Math>(inputs, at + 8, panel + 2 * kPanelStep, sums[2]);
            AddKGroup<Math>(inputs, at + 12, panel + 3 * kPanelStep, sums[3]);
          }
        }
      }
      for (; at < end; at += 4, panel += kPanelStep) {
        // With NR of one vector the loop is bound by loads, and a prefetch would slow it.
        if constexpr (kNrVectors > 1) {
          __builtin_prefetch(cursor.ahead, 0, 2);
          cursor.ahead += cursor.ahead_step;
        }
        AddKGroup<Math>(inputs, at, panel, sums[0]);
      }
    }

    STROP_UNROLLED
    for (int i = 0; i < (kCopies - 1) * kMr * kNrVectors; ++i) {
      Sum& total = sums[0][i / kNrVectors % kMr][i % kNrVectors];
      total = total + sums[1 + i / (kMr * kNrVectors)][i / kNrVectors % kMr][i % kNrVectors];
    }
    Math::Finish(block, sums[0], outputs);
    if constexpr (Math::kActivates) {
      if (block.epilogue.floats.activation.kind == ActivationKind::kNone) continue;
      char* rows[kMr];
      STROP_UNROLLED
      for (int r = 0; r < kMr; ++r) rows[r] = block.epilogue.output + outputs[r];
      ActivateRows(block.epilogue.floats.activation, rows, kMr, block.columns);
    }
  }
  position = cursor;
}

template <typename Math, int kMr, int kNrVectors>
HWY_INLINE void MultiplyShortTile(const GemmBlock& block, BlockCursor& cursor, int64_t rows) {
  if (rows == kMr) return MultiplyTiles<Math, kMr, kNrVectors>(block, cursor, 1);
  if constexpr (kMr > 1) MultiplyShortTile<Math, kMr - 1, kNrVectors>(block, cursor, rows);
}

template <typename Math, int kMr, int kNrVectors>
HWY_INLINE void MultiplyWholeTiles(const GemmBlock& block, BlockCursor& cursor, int64_t count) {
  // Eight accumulators only just hide the latency of an FMA. Even rows need no pointer each, so
  // there can be more.
  constexpr int kTogether = kNrVectors == 1 && kRegisters == 32 ? 2 : 1;
  const bool has_long_lines = block.line_length >= 3 * kMr;
  while (count > 0) {
    const int64_t even =
        has_long_lines ? Least(count, (block.line_length - cursor.place_in_line) / kMr) / kTogether
                       : 0;
    if (even > 0) {
      MultiplyEvenTiles<Math, kTogether * kMr, kNrVectors>(block, cursor, even);
      count -= kTogether * even;
      continue;
    }
    const int64_t others = has_long_lines ? 1 : count;
    MultiplyTiles<Math, kMr, kNrVectors>(block, cursor, others);
    count -= others;
  }
}

template <typename Math, int kNrVectors>
void MultiplyBlock(const GemmBlock& block) {
  if constexpr (kNrVectors > 1) {
    if (block.columns <= (kNrVectors - 1) * kLanes)
      return MultiplyBlock<Math, kNrVectors - 1>(block);
  }
  BlockCursor cursor;
  // A single row (GEMV) is bound by streaming the weights, which the hardware prefetcher does best.
  if (block.rows == 1) return MultiplyTiles<Math, 1, kNrVectors>(block, cursor, 1);
  constexpr int kMr = MrFor<Math>(kNrVectors);
  int64_t whole = block.rows / kMr;
  int64_t rest = block.rows % kMr;
  cursor.ahead = block.weights;
  if (block.next_bytes > 0) {
    const int64_t steps = Most(whole, 1) * block.segment_count * block.segment_k_groups;
    cursor.ahead = block.next_weights;
    cursor.ahead_step = Least(block.next_bytes / Most(steps, 1) + 1, kCacheLine);
  }
  // If few rows are left over, split them and the last whole tile evenly: two medium tiles are
  // quicker than a whole one and a very short one.
  const bool shares_last = whole > 0 && rest > 0 && rest < kMr / 2;
  if (shares_last) {
    --whole;
    rest += kMr;
  }
  MultiplyWholeTiles<Math, kMr, kNrVectors>(block, cursor, whole);
  if (shares_last) {
    MultiplyShortTile<Math, kMr - 1, kNrVectors>(block, cursor, rest / 2);
    rest -= rest / 2;
  }
  MultiplyShortTile<Math, kMr - 1, kNrVectors>(block, cursor, rest);
}

}  // namespace strop::simd::STROP_SIMD_ISA
