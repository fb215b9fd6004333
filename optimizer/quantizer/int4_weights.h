// Weight quantization to 4 bits, in blocks.
#pragma once

#include "schema/graph/model_definition.h"

namespace strop {

// Rewrites the matrix products and look-ups whose weights are large float32 constants as block
// operators. A product then rounds its input to int8. Returns how many matrices it stores: a table
// that is also multiplied counts once.
absl::StatusOr<int> QuantizeWeightsToInt4(ModelDefinition& model);

}  // namespace strop
