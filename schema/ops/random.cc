
#include "schema/ops/random.h"

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::StatusOr<DataType> RandomNumberType(const Node& node, int /*output*/) {
  const DataType type = node.params.Get<RandomParams>().dtype.value_or(node.input(0)->type.element);
  if (!IsFloat(type)) return Invalid("dtype must be a float type");
  return type;
}

OpDef RandomOp(DeclaredOp id) {
  return {
      .id = id, .signature = "T -> _", .infer = InferSameShape, .output_type = RandomNumberType};
}

}  // namespace

void DefineRandomOps(OpList& ops) {
  ops.push_back(RandomOp(op::kRandomNormalLike));
  ops.push_back(RandomOp(op::kRandomUniformLike));
}

}  // namespace strop
