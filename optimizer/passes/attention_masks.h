// The ways in which models hide keys from attention.
#pragma once

#include <optional>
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

// If the mask treats all keys after each query alike and leaves the others alone, in square scores
// of this shape: the number that it adds to their scores, or with a condition puts in their place.
std::optional<float> CausalScore(const ScoreMask& mask, const Shape& scores);

// The inputs of Attention that have these names. Each may be null.
struct JoinedMasks {
  Value* mask = nullptr;
  Value* second_mask = nullptr;
  Value* keeps = nullptr;
};

// Gives every score exactly what the masks give it, in their order. Nothing if that takes more
// than two additions.
std::optional<JoinedMasks> JoinMasks(const std::vector<ScoreMask>& masks, Patch& patch);

}  // namespace strop
