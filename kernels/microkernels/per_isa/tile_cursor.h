#pragma once

#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {

// Tracks the next row of a block as offsets into A and C, and the next weights to prefetch.
struct TileCursor {
  int64_t input = 0;
  int64_t output = 0;
  int64_t place_in_line = 0;
  const char* ahead = nullptr;
  int64_t ahead_step = 0;

  HWY_INLINE void NextRow(const GemmBlock& block) {
    input += block.input_steps.step;
    output += block.output_steps.step;
    if (HWY_UNLIKELY(++place_in_line == block.line_length)) {
      input += block.input_steps.line_step - block.line_length * block.input_steps.step;
      output += block.output_steps.line_step - block.line_length * block.output_steps.step;
      place_in_line = 0;
    }
  }

  // The rows must all be in the present line.
  HWY_INLINE void SkipInLine(const GemmBlock& block, int64_t rows) {
    input += (rows - 1) * block.input_steps.step;
    output += (rows - 1) * block.output_steps.step;
    place_in_line += rows - 1;
    NextRow(block);
  }

  template <int kMr>
  HWY_INLINE void TakeRows(const GemmBlock& block, const char** inputs, int64_t* outputs) {
    const int64_t input_step = block.input_steps.step;
    const int64_t output_step = block.output_steps.step;
    const bool stays_in_line = place_in_line + kMr < block.line_length;
    if (HWY_LIKELY(stays_in_line)) {
      place_in_line += kMr;
      STROP_UNROLLED
      for (int r = 0; r < kMr; ++r, input += input_step, output += output_step) {
        inputs[r] = block.input + input;
        outputs[r] = output;
      }
      return;
    }
    STROP_UNROLLED
    for (int r = 0; r < kMr; ++r, NextRow(block)) {
      inputs[r] = block.input + input;
      outputs[r] = output;
    }
  }
};

}  // namespace strop::simd::STROP_SIMD_ISA
