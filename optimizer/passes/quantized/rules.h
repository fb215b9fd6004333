// Rules that turn float operators between DequantizeLinear and QuantizeLinear into integer ones.
#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// neighbours.cc
void FuseIntegerResidual(Node& node, Patch& patch);
void FuseIntegerPadding(Node& node, Patch& patch);

// tables.cc
void FuseLookup(Node& node, Patch& patch);
void ComposeLookups(Node& node, Patch& patch);
void FuseClampingLookup(Node& node, Patch& patch);

// light.cc
void FuseIntegerArithmetic(Node& node, Patch& patch);
void FuseIntegerAverage(Node& node, Patch& patch);
void FuseIntegerSoftmax(Node& node, Patch& patch);

}  // namespace strop
