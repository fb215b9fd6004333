#include "schema/ops/determinant.h"

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferDet(Inference& node) {
  const Shape& shape = node.shape();
  if (shape.size() < 2 || Differ(shape.back(), shape[shape.size() - 2])) {
    return Invalid("the shape ", ToString(shape), " holds no square matrix");
  }
  node.SetShape(Shape(shape.begin(), shape.end() - 2));
  return absl::OkStatus();
}

}  // namespace

void DefineDeterminantOp(OpList& ops) {
  ops.push_back({.id = op::kDet, .signature = "F -> F", .infer = InferDet});
}

}  // namespace strop
