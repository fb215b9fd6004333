// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

void DefineActivationOps(OpList& ops);
void DefineChainOp(OpList& ops);
void DefineElementwiseOps(OpList& ops);
void DefineNormalizationOps(OpList& ops);
void DefineReductionOps(OpList& ops);

// An operator with the trait `elementwise`, whose inputs broadcast.
OpDef ElementwiseOp(absl::string_view name, absl::string_view signature,
                    std::vector<AttributeDef> attributes = {});

}  // namespace strop
