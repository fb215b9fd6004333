// The families of operators, one file each.
#pragma once

#include "schema/ops/math/math.h"
#include "schema/ops/movement/movement.h"
#include "schema/ops/op_def.h"

namespace strop {

void DefineControlFlowOps(OpList& ops);
void DefineConvolutionOps(OpList& ops);
void DefineCustomOp(OpList& ops);
void DefineMatrixOps(OpList& ops);
void DefinePoolingOps(OpList& ops);
// After the operators whose integer forms they are.
void DefineQuantizedOps(OpList& ops);
void DefineTransposeOps(OpList& ops);

inline void DefineAllOps(OpList& ops) {
  DefineControlFlowOps(ops);
  DefineConvolutionOps(ops);
  DefineCustomOp(ops);
  DefineMatrixOps(ops);
  DefinePoolingOps(ops);
  DefineTransposeOps(ops);
  DefineMathOps(ops);
  DefineMovementOps(ops);
  DefineQuantizedOps(ops);
}

}  // namespace strop
