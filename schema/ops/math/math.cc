#include "schema/ops/math/math.h"

#include "schema/ops/math/groups.h"

namespace strop {

void DefineMathOps(OpList& ops) {
  DefineActivationOps(ops);
  DefineChainOp(ops);
  DefineElementwiseOps(ops);
  DefineNormalizationOps(ops);
  DefineReductionOps(ops);
}

}  // namespace strop
