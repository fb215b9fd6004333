// The microkernels for float32 weights that are stored in 16 bits. They compute in float32.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"

namespace strop::simd {

// How many panels NarrowMicrokernels::gemv takes. One core reads memory faster from several places
// at once than from one.
inline constexpr int64_t kNarrowPanels = 4;

// One row of `depth` floats, times kNarrowPanels whole panels as microkernels/gemm.h packs them.
struct NarrowRow {
  const float* input;
  int64_t depth;
  const uint16_t* weights;
  // From one panel to the next, in weights.
  int64_t panel_step;
  // Its bias may be null.
  Epilogue epilogue;
};

// The weights must be finite.
struct NarrowMicrokernels {
  // The NR that `gemv` takes, in vectors. 0 if the CPU cannot widen the type quickly.
  int nr_vectors;
  void (*gemv)(const NarrowRow& row);
  // `count` is a whole number of vectors.
  void (*widen)(const uint16_t* x, float* y, int64_t count);
};

}  // namespace strop::simd
