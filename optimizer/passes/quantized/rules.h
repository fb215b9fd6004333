// QDQ fusion: rules that turn a float operator between DequantizeLinear and QuantizeLinear into an
// integer one.
#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// residual_and_padding.cc
void FuseIntegerResidual(Node& node, Patch& patch);
void FuseIntegerPadding(Node& node, Patch& patch);

// lookup_tables.cc
void FuseLookup(Node& node, Patch& patch);
void ComposeLookups(Node& node, Patch& patch);
void FuseClampingLookup(Node& node, Patch& patch);

// arithmetic_average_softmax.cc
void FuseIntegerArithmetic(Node& node, Patch& patch);
void FuseIntegerAverage(Node& node, Patch& patch);
void FuseIntegerSoftmax(Node& node, Patch& patch);

}  // namespace strop
