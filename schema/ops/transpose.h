// Operators that change the order of elements in memory.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct TransposeParams {
  std::optional<Dims> perm;

  // `perm`, which by default reverses the axes.
  Dims Permutation(int64_t rank) const;
  void Describe(Fields& fields) { fields.Add("perm", perm); }
};

namespace op {
inline constexpr Op<TransposeParams> kTranspose("Transpose", OnnxSince{1});
// The same logical tensor in another layout. Only lowering adds it.
inline constexpr Op<> kConvertLayout("ConvertLayout");
}  // namespace op

}  // namespace strop
