#pragma once

#include <cstdint>

#include "schema/tensor/constant.h"

namespace strop {

inline constexpr TypeSet kSinglePrecisionOrLess = {DataType::kF32, DataType::kF16, DataType::kBF16};

// Converts between two of the types above, exactly as Cast does. Vectorized, on the calling thread.
void ConvertFloats(DataType from, const void* input, DataType to, void* output, int64_t count);
// The same through ParallelFor, for weights.
void ConvertFloatsOnThreads(const Tensor& input, DataType to, void* output);

// A derived constant that does this conversion when it is loaded.
Constant ConvertedFloats(const Constant& constant, DataType to);

}  // namespace strop
