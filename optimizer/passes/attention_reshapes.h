// Attention whose scores are reshaped around the mask. Older exports multiply [batch * heads, L, S]
// and mask [batch, heads, L, S]; some with grouped heads multiply [heads, group * L, S] and mask
// [heads, group, L, S]. The fused node works in the shape that the masks fit.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "optimizer/passes/attention_masks.h"

namespace strop {

struct RegroupedRows {
  // q, kᵀ and v, in the shape of the masked scores.
  std::array<Value*, 3> operands;
  // Takes the result back to the shape that the products have.
  Value* output_shape;
};

// `operands` are q, kᵀ and v, `product` is q·kᵀ, and `masked` is its reshape. Nothing unless each
// head of keys keeps its own queries, and all the sizes can be told.
std::optional<RegroupedRows> RegroupRows(const std::array<Value*, 3>& operands,
                                         const Value& product, const Value& masked,
                                         const std::vector<ScoreMask>& masks, Patch& patch);

}  // namespace strop
