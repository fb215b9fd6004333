#include "schema/ops/random.h"

#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::StatusOr<DataType> RandomNumberType(const Node& node, int /*output*/) {
  const std::optional<DataType> type = node.attrs.Has("dtype")
                                           ? DataTypeFromNumber(node.attrs.Int("dtype"))
                                           : node.input(0)->type.element;
  if (!type || !IsFloat(*type)) return Invalid("dtype must be a float type");
  return *type;
}

OpDef RandomOp(absl::string_view name, AttributeDef first, AttributeDef second) {
  return {
      .name = name,
      .signature = "T -> _",
      .attributes = {std::move(first), std::move(second), Optional("dtype", AttributeKind::kInt),
                     Optional("seed", AttributeKind::kFloat)},
      .infer = InferSameShape,
      .output_type = RandomNumberType};
}

}  // namespace

void DefineRandomOps(OpList& ops) {
  ops.push_back(RandomOp("RandomNormalLike", Defaulted("mean", 0.0F), Defaulted("scale", 1.0F)));
  ops.push_back(RandomOp("RandomUniformLike", Defaulted("low", 0.0F), Defaulted("high", 1.0F)));
}

}  // namespace strop
