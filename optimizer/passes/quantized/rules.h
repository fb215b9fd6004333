// Rules that turn float operators between DequantizeLinear and QuantizeLinear into integer ones.
#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// movement.cc
void MoveStoredNumbers(Node& node, Patch& patch);
void PadStoredNumbers(Node& node, Patch& patch);
void ResizeStoredNumbers(Node& node, Patch& patch);
void TransposeStoredWeights(Node& node, Patch& patch);
void QuantizeBeforeMoving(Node& node, Patch& patch);

// products.cc
void FuseIntegerProduct(Node& node, Patch& patch);
void FuseIntegerResidual(Node& node, Patch& patch);

// light.cc
void FuseLookup(Node& node, Patch& patch);
void FuseIntegerArithmetic(Node& node, Patch& patch);
void FuseIntegerAverage(Node& node, Patch& patch);
void FuseIntegerSoftmax(Node& node, Patch& patch);

}  // namespace strop
