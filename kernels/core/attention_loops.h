// The vector loops that a back end supplies to kernels/common/attention_rows.h. It is here, and
// only plain data, because the microkernel table holds one set.
#pragma once

#include <cstdint>

namespace strop {

// c += a · b for each of several heads, where b is read in place. a is [heads][rows][depth] and c
// is [heads][rows][columns], both dense. The steps of b are in floats, from row to row and from
// head to head.
struct HeadProducts {
  int64_t heads;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  const float* b;
  int64_t b_step;
  int64_t b_head_step;
  float* c;
};

struct AttentionLoops {
  // b is [depth][columns].
  void (*multiply)(const HeadProducts& products);
  // b is [columns][depth].
  void (*multiply_transposed)(const HeadProducts& products);
  // x = cap * tanh(x * scale / cap).
  void (*soft_cap)(float* x, int64_t count, float scale, float cap);
  // x = x * scale + mask, where `mask` may be null. Returns the largest; NaN may be passed over.
  float (*scale_and_mask)(float* x, int64_t count, float scale, const float* mask);
  // x = exp(x - largest). Returns their sum.
  float (*exponentiate)(float* x, int64_t count, float largest);
};

}  // namespace strop
