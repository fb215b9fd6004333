// Attention masks: recognizes causal ones, and combines the others into inputs of Attention.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/passes/patch.h"

namespace strop {

// One masking step: scores + operand; or, with a condition, Where(condition, scores, operand) for a
// scalar operand.
struct ScoreMask {
  Value* operand;
  Value* condition;
  // False for Where(condition, operand, scores).
  bool keeps_where_true;
};

// Recognizes a causal mask on square scores of this shape. Returns the number that it adds to the
// scores of future keys or, with a condition, puts in their place.
std::optional<float> CausalScore(const ScoreMask& mask, const Shape& scores);

// The inputs of Attention that have these names. Each may be null.
struct JoinedMasks {
  Value* mask = nullptr;
  Value* second_mask = nullptr;
  Value* keeps = nullptr;
};

// Combines the masks so that every score comes out exactly as if they were applied in order.
// Nothing if that takes more than two additive masks.
std::optional<JoinedMasks> JoinMasks(const std::vector<ScoreMask>& masks, Patch& patch);

}  // namespace strop
