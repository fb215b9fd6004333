// Matrix products of bytes whose sums may be too long for an int32 accumulator.
#pragma once

#include <limits>
#include <optional>

#include "schema/ops/builder.h"

namespace strop {

// This many products of two centred bytes always fit in an int32.
inline constexpr int64_t kMostTermsInInt32 = std::numeric_limits<int32_t>::max() / (255 * 255);

// The stored numbers on both sides of a product. A null zero point is 0.
struct ProductOperands {
  Value* a;
  Value* b;
  Value* a_zero;
  Value* b_zero;
};

// The number of terms in each sum of MatMul(a, b), if either shape fixes it.
std::optional<int64_t> DepthOfProduct(const Value& a, const Value& b);

// Whether both are known to be matrices, or batches with room for one more axis.
bool CanSplitProduct(const Value& a, const Value& b);

// The float32 MatMul(a - a_zero, b - b_zero) * scale, for any depth. The depth is split into equal
// parts that are each summed in an int32; a dynamic depth that turns out short is one part.
// `a_zero` has one element, and `b_zero` and `scale` one or one per column. Requires
// CanSplitProduct.
Value* AddSplitProduct(Builder& builder, const ProductOperands& operands, Value* scale);

}  // namespace strop
