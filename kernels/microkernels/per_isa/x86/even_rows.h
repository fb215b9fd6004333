// Rows of a GEMM's tile that are evenly spaced, as all in one line are.
#pragma once

#include "kernels/microkernels/per_isa/tile_cursor.h"

namespace strop::simd::STROP_SIMD_ISA {

// Rows of A. Each eight share a pointer, and all share their distances from it.
template <int kMr>
class EvenRows {
 public:
  HWY_INLINE EvenRows(const char* first, int64_t step) : step_(step) {
    STROP_UNROLLED
    for (int i = 0; i < kPointers; ++i) pointers_[i] = first + 8 * i * step;
  }

  HWY_INLINE const char* operator[](int row) const { return pointers_[row / 8] + row % 8 * step_; }

  HWY_INLINE void Skip(int64_t bytes) {
    STROP_UNROLLED
    for (int i = 0; i < kPointers; ++i) Advance(pointers_[i], bytes);
  }

 private:
  static constexpr int kPointers = (kMr + 7) / 8;

  const char* pointers_[kPointers];
  int64_t step_;
};

// Where rows of C start.
class EvenOffsets {
 public:
  // Both are hidden from the optimizer, which would otherwise work out each row's offset before the
  // products, and spill them all.
  HWY_INLINE EvenOffsets(int64_t first, int64_t step) : first_(first), step_(step) {
    asm volatile("" : "+r"(first_), "+r"(step_));
  }

  HWY_INLINE int64_t operator[](int row) const { return first_ + row * step_; }

 private:
  int64_t first_;
  int64_t step_;
};

// ActivateRows for `count` rows of the block's output, from byte `offset` on.
HWY_INLINE void ActivateEvenRows(const GemmBlock& block, int64_t offset, int64_t count) {
  constexpr int64_t kAtOnce = 32;
  const ActivationArgs& activation = block.epilogue.floats.activation;
  if (activation.kind == ActivationKind::kNone) return;
  const int64_t step = block.output_steps.step;
  char* next = block.epilogue.output + offset;
  if (step == 4 * block.columns) return ActivateRows(activation, &next, 1, count * block.columns);
  for (; count > 0; count -= kAtOnce) {
    char* rows[kAtOnce];
    for (int64_t r = 0; r < Least(count, kAtOnce); ++r, next += step) rows[r] = next;
    ActivateRows(activation, rows, Least(count, kAtOnce), block.columns);
  }
}

}  // namespace strop::simd::STROP_SIMD_ISA
