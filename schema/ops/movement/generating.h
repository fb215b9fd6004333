// Operators that make a tensor from a few numbers, or mask one by a pattern.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct ConstantOfShapeParams {
  Tensor value = Tensor::Zeros(DataType::kF32, {1});

  void Describe(Fields& fields) { fields.Add("value", value); }
};

struct OneHotParams {
  int64_t axis = -1;

  void Describe(Fields& fields) { fields.Add("axis", axis); }
};

struct EyeLikeParams {
  // By default, the input's.
  std::optional<DataType> dtype;
  int64_t k = 0;

  void Describe(Fields& fields) {
    fields.Add("dtype", dtype);
    fields.Add("k", k);
  }
};

struct TriluParams {
  bool upper = true;

  void Describe(Fields& fields) { fields.Add("upper", upper); }
};

namespace op {
inline constexpr Op<ConstantOfShapeParams> kConstantOfShape("ConstantOfShape");
inline constexpr Op<EyeLikeParams> kEyeLike("EyeLike");
// An index outside -depth..depth-1 gives only off values.
inline constexpr Op<OneHotParams> kOneHot("OneHot");
inline constexpr Op<> kRange("Range");
inline constexpr Op<TriluParams> kTrilu("Trilu", OnnxSince{1});
}  // namespace op

}  // namespace strop
