#include "schema/ops/squeeze_excite.h"

#include "schema/graph/problem.h"
#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferSqueezeExcite(Inference& node) {
  const Shape& x = node.shape();
  if (x.size() < 3 || node.shape(1).size() != 2) {
    return Invalid("the input has the shape ", ToString(x), ", and the weights ",
                   ToString(node.shape(1)));
  }
  const Dim hidden = node.shape(1)[0];
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), {hidden, x[1]}, "the first matrix"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), {hidden}, "the first bias"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(3), {x[1], hidden}, "the second matrix"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(4), {x[1]}, "the second bias"));
  Shape output = {x[0], x[1]};
  output.resize(x.size(), 1);
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

double SqueezeExciteOperations(const Problem& problem) {
  return static_cast<double>(problem.input().count()) +
         4 * static_cast<double>(problem.input().dims[0]) *
             static_cast<double>(problem.input(1).count());
}

}  // namespace

void DefineSqueezeExciteOp(OpList& ops) {
  ops.push_back({.id = op::kSqueezeExcite,
                 .signature = "F F F F F -> F",
                 .infer = InferSqueezeExcite,
                 .operations = SqueezeExciteOperations,
                 .flushes_subnormals = true});
}

}  // namespace strop
