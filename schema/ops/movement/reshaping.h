// Operators that read or change a shape, and move no element.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct ReshapeParams {
  // If set, a 0 in the new shape is a size of 0. Otherwise it copies the input's size.
  bool allowzero = false;

  void Describe(Fields& fields) { fields.Add("allowzero", allowzero); }
};

struct FlattenParams {
  int64_t axis = 1;

  void Describe(Fields& fields) { fields.Add("axis", axis); }
};

struct ShapeParams {
  int64_t start = 0;
  std::optional<int64_t> end;

  void Describe(Fields& fields) {
    fields.Add("start", start);
    fields.Add("end", end);
  }
};

namespace op {
inline constexpr Op<FlattenParams> kFlatten("Flatten", OnnxSince{1});
inline constexpr Op<> kIdentity("Identity");
inline constexpr Op<ReshapeParams> kReshape("Reshape", OnnxSince{5});
inline constexpr Op<ShapeParams> kShape("Shape", OnnxSince{1});
inline constexpr Op<> kSize("Size", OnnxSince{1});
inline constexpr Op<> kSqueeze("Squeeze");
inline constexpr Op<> kUnsqueeze("Unsqueeze");
}  // namespace op

}  // namespace strop
