// Split-K for 8-bit MatMuls whose K is so large that an int32 accumulator could overflow.
#pragma once

#include <limits>
#include <optional>

#include "schema/ops/builder.h"

namespace strop {

// The sum of this many products of two 8-bit values, less their zero points, always fits an int32.
inline constexpr int64_t kMostTermsInInt32 = std::numeric_limits<int32_t>::max() / (255 * 255);

// The quantized operands of a MatMul. A null zero point is 0.
struct MatMulOperands {
  Value* a;
  Value* b;
  Value* a_zero;
  Value* b_zero;
};

// K, the number of terms in each sum of MatMul(a, b), if either shape fixes it.
std::optional<int64_t> MatMulDepth(const Value& a, const Value& b);

// Whether both are known to have a rank of at least 2, with room for one more axis.
bool CanSplitK(const Value& a, const Value& b);

// The float32 MatMul(a - a_zero, b - b_zero) * scale, for any K. K is split into equal parts that
// are each summed in an int32; a dynamic K that turns out short is one part. `a_zero` has one
// element, and `b_zero` and `scale` one or one per column. Requires CanSplitK.
Value* AddSplitKMatMul(Builder& builder, const MatMulOperands& operands, Value* scale);

}  // namespace strop
