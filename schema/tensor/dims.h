// Concrete sizes, strides, indices and axis lists.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

#include "schema/support/fixed_vector.h"
#include "schema/support/status.h"
#include "schema/tensor/data_type.h"

namespace strop {

inline constexpr int kMaxRank = 10;
// No tensor may be larger. It leaves room for sums of sizes and for padded layouts in 64 bits.
inline constexpr int64_t kMaxTensorBytes = sizeof(void*) == 8 ? int64_t{1} << 40 : 1 << 30;

// Holds up to kMaxRank numbers without allocating.
using Dims = absl::InlinedVector<int64_t, kMaxRank>;
using DimSpan = absl::Span<const int64_t>;
// One number per axis, as plain data.
using FixedDims = FixedVector<int64_t, kMaxRank>;

// Refuses negative sizes, and ranks or byte counts past the limits. Everything else in this file
// assumes sizes that passed.
absl::Status CheckDims(DataType type, DimSpan dims);

int64_t ElementCount(DimSpan dims);
// Row-major, in elements.
Dims DenseStrides(DimSpan dims);
// Strides for reading `dims` as if it had the sizes `target`: 0 on every broadcast axis.
Dims BroadcastStrides(DimSpan dims, DimSpan target);
// "1x3x224x224", or "scalar".
std::string ToString(DimSpan dims);

// 0, 1, ..., count - 1.
Dims AllAxes(int64_t count);
bool IsPermutation(DimSpan axes);
bool IsIdentity(DimSpan permutation);
Dims Inverse(DimSpan permutation);

// result[i] = items[permutation[i]], as Transpose does to a shape.
template <typename List>
List Permuted(const List& items, DimSpan permutation) {
  List result;
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}

// Steps `index` through `dims` in row-major order. Returns false once it wraps round to zeros.
inline bool NextIndex(Dims& index, DimSpan dims) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// The index of element number `position` in row-major order.
Dims IndexAt(int64_t position, DimSpan dims);

inline int64_t OffsetOf(DimSpan index, DimSpan strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

// For a positive divisor.
constexpr int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t CeilDivide(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

}  // namespace strop
