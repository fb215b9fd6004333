// Finding the nodes that may not take the fast kernels' liberties. Both functions set
// Node::strictness, in subgraphs too.
#pragma once

#include "schema/graph/model_definition.h"

namespace strop {

// Marks the convolutions and products whose result reaches an operator that amplifies the least
// error: a comparison, a cast to an integer, a divisor, a logarithm and the like.
void MarkSensitiveGemms(const ModelDefinition& model);

// Marks the nodes that would lose a subnormal constant on a CPU whose vectors always flush.
void MarkReadersOfSubnormals(const ModelDefinition& model);

}  // namespace strop
