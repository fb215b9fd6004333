// The ways in which models hide keys from attention.
#pragma once

#include <vector>

#include "optimizer/passes/patch.h"

namespace strop {

// scores + operand; or, with a condition, Where(condition, scores, operand) for a scalar operand.
struct ScoreMask {
  Value* operand;
  Value* condition;
  // False if the Where has the scores last.
  bool keeps_where_true;
};

// Whether the mask hides exactly the keys after each query, from square scores of this shape.
bool IsCausal(const ScoreMask& mask, const Shape& scores);

// One additive mask with the effect of all, in their order. Null if there is none.
Value* JoinMasks(const std::vector<ScoreMask>& masks, Patch& patch);

}  // namespace strop
