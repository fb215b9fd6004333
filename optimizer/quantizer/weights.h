// Weight quantization: per-channel symmetric int8, or float16.
#pragma once

#include <vector>

#include "schema/graph/model_definition.h"
#include "schema/ops/builder.h"

namespace strop {

// For each index of `axis`, the scale that takes the largest magnitude to 127. Empty if some
// element is not finite.
std::vector<float> ChannelScales(const Constant& weights, int64_t axis);

// DequantizeLinear of the weights as int8. A scale may be 0 only for a channel of zeros.
Value* AddInt8Weights(const Constant& weights, int64_t axis, const std::vector<float>& scales,
                      Builder& builder);

// Weight-only quantization: stores the large float32 constants of an optimized model as float16, or
// as int8 with a scale per channel. They are widened again when the model is planned. Returns how
// many it changed.
absl::StatusOr<int> ShrinkWeights(ModelDefinition& model, DataType type);

}  // namespace strop
