// Finds the nodes for which Winograd's rounding or flush-to-zero would change the result too much.
// Both functions set Node::strictness, in subgraphs too.
#pragma once

#include "schema/graph/model_definition.h"

namespace strop {

// Marks the convolutions and GEMMs whose result reaches an operator that amplifies tiny errors: a
// comparison, a cast to an integer, a divisor, a logarithm and the like.
void MarkSensitiveGemms(const ModelDefinition& model);

// Marks the nodes that read a subnormal constant or a value computed from one, for CPUs whose
// vector instructions always flush to zero.
void MarkReadersOfSubnormals(const ModelDefinition& model);

}  // namespace strop
