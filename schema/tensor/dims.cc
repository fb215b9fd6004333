#include "schema/tensor/dims.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"

namespace strop {

absl::Status CheckDims(DataType type, DimSpan dims) {
  if (dims.size() > kMaxRank) {
    return Unsupported("a tensor has ", dims.size(), " axes; the limit is ", kMaxRank);
  }
  // Zeros are skipped so that the product of any subset of the sizes is in range too.
  auto bytes = static_cast<int64_t>(SizeOf(type));
  for (const int64_t size : dims) {
    if (size < 0) return Invalid("the shape ", ToString(dims), " has a negative size");
    if (size > 0 && (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kMaxTensorBytes)) {
      return Unsupported("a ", NameOf(type), " tensor of shape ", ToString(dims),
                         " is past the limit of ", kMaxTensorBytes >> 30, " GiB",
                         sizeof(void*) == 4 ? " on a 32-bit CPU" : "");
    }
  }
  return absl::OkStatus();
}

int64_t ElementCount(DimSpan dims) {
  int64_t count = 1;
  for (const int64_t size : dims) count *= size;
  return count;
}

Dims DenseStrides(DimSpan dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

Dims BroadcastStrides(DimSpan dims, DimSpan target) {
  const Dims dense = DenseStrides(dims);
  Dims strides(target.size(), 0);
  const size_t missing = target.size() - dims.size();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1) strides[missing + axis] = dense[axis];
  }
  return strides;
}

std::string ToString(DimSpan dims) { return dims.empty() ? "scalar" : absl::StrJoin(dims, "x"); }

Dims AllAxes(int64_t count) {
  Dims axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool IsPermutation(DimSpan axes) {
  Dims sorted(axes.begin(), axes.end());
  std::sort(sorted.begin(), sorted.end());
  return IsIdentity(sorted);
}

bool IsIdentity(DimSpan permutation) {
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) {
    if (permutation[axis] != axis) return false;
  }
  return true;
}

Dims Inverse(DimSpan permutation) {
  Dims inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Dims IndexAt(int64_t position, DimSpan dims) {
  Dims index(dims.size(), 0);
  for (size_t axis = dims.size(); axis-- > 0 && position > 0;) {
    index[axis] = position % dims[axis];
    position /= dims[axis];
  }
  return index;
}

}  // namespace strop
