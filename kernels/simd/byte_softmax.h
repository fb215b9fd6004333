// Softmax over rows of int8 or uint8. It is plain data.
#pragma once

#include "kernels/core/region.h"
#include "kernels/microkernels/table.h"
#include "schema/support/bytes.h"

namespace strop::simd {

struct ByteSoftmax {
  // Of scratch memory.
  uint64_t bytes_per_thread() const { return AlignUp(4 * length); }
  void Run(const uint8_t* x, uint8_t* y, std::byte* scratch, Region rows) const;

  const MicrokernelTable* ukernels;
  // These three are as in QuantizedSoftmaxParams.
  const int32_t* table;
  float multiplier;
  Rounding output;
  int64_t length;
  bool is_signed;
};

}  // namespace strop::simd
