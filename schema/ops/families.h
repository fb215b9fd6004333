// The families of operators, one file each.
#pragma once

#include "schema/ops/math/math.h"
#include "schema/ops/movement/movement.h"
#include "schema/ops/op_def.h"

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

inline void DefineAllOps(OpList& ops) {
  DefineAttentionOp(ops);
  DefineControlFlowOps(ops);
  DefineConvolutionOps(ops);
  DefineCustomOp(ops);
  DefineDetectionOp(ops);
  DefineDeterminantOp(ops);
  DefineFourierOps(ops);
  DefineMatrixOps(ops);
  DefinePoolingOps(ops);
  DefineRandomOps(ops);
  DefineRecurrentOps(ops);
  DefineSelectionOps(ops);
  DefineTransposeOps(ops);
  DefineMathOps(ops);
  DefineMovementOps(ops);
  DefineQuantizedOps(ops);
}

}  // namespace strop
