// The operator families of this folder, and the helper that they share.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"

namespace strop {

void DefineActivationOps(OpList& ops);
void DefineChainOp(OpList& ops);
void DefineElementwiseOps(OpList& ops);
void DefineNormalizationOps(OpList& ops);
void DefineReductionOps(OpList& ops);

// An operator with the trait `elementwise`, whose inputs broadcast.
OpDef ElementwiseOp(DeclaredOp id, absl::string_view signature);

}  // namespace strop
