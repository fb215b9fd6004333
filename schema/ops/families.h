// The families of operators, one file each.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"
#include "schema/support/family.h"

namespace strop {

void DefineAttentionOp(OpList& ops);
void DefineControlFlowOps(OpList& ops);
void DefineConvolutionOps(OpList& ops);
void DefineCustomOp(OpList& ops);
void DefineDetectionOp(OpList& ops);
void DefineDeterminantOp(OpList& ops);
void DefineFourierOps(OpList& ops);
void DefineMatrixOps(OpList& ops);
void DefinePoolingOps(OpList& ops);
// After the operators whose integer forms they are.
void DefineQuantizedOps(OpList& ops);
void DefineRandomOps(OpList& ops);
void DefineRecurrentOps(OpList& ops);
void DefineSelectionOps(OpList& ops);
void DefineTransposeOps(OpList& ops);

absl::Span<const Family<OpList>> OpFamilies();
// Those of the linked families.
void DefineAllOps(OpList& ops);

}  // namespace strop
