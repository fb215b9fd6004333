#pragma once

#include <cstdint>

#include "schema/tensor/constant.h"

namespace strop {

inline constexpr TypeSet kSinglePrecisionOrLess = {DataType::kF32, DataType::kF16, DataType::kBF16};

// Converts between two of the types above, exactly as Cast does. Vectorized, and on several
// threads.
void ConvertFloats(DataType from, const void* input, DataType to, void* output, int64_t count);

// A derived constant that does this conversion when it is loaded.
Constant ConvertedFloats(const Constant& constant, DataType to);

}  // namespace strop
