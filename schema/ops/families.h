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
// Must come after the float operators, whose cost and traits the integer forms copy.
void DefineQuantizedOps(OpList& ops);
void DefineRandomOps(OpList& ops);
void DefineRecurrentOps(OpList& ops);
void DefineRotaryOp(OpList& ops);
void DefineSelectionOps(OpList& ops);
void DefineSqueezeExciteOp(OpList& ops);
void DefineTransposeOps(OpList& ops);
void DefineTreeEnsembleOp(OpList& ops);

absl::Span<const Family<OpList>> OpFamilies();
// Defines the operators of every family that is linked.
void DefineAllOps(OpList& ops);

}  // namespace strop
