// RandomNormalLike and RandomUniformLike. Every run draws new numbers. With a `seed`, each session
// draws the same ones, which are not those of any other runtime.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

// Such a node is neither computed ahead of time nor merged with its like.
inline bool DrawsRandomNumbers(const OpDef& op) { return op.FindAttribute("seed") != nullptr; }

}  // namespace strop
