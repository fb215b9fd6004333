// What the stored numbers of a quantized tensor mean, and the nodes that go to and from real ones.
#pragma once

#include <optional>
#include <vector>

#include "schema/formats/tflite/model_schema.h"
#include "schema/ops/builder.h"

namespace strop::tflite {

// real = scale * (stored - zero_point).
struct Scaling {
  static Scaling Of(float scale, int64_t zero_point = 0) { return {{scale}, {zero_point}}; }

  std::vector<float> scales;
  // One for each scale.
  std::vector<int64_t> zero_points;
  // The shape in which both broadcast against the tensor; empty for one pair.
  Dims dims;

  Value* Scales(Builder& builder) const;
  Value* Dequantize(Builder& builder, Value* stored) const;
  Value* Quantize(Builder& builder, Value* real, DataType type) const;
};

// Null unless the tensor has a scale for each block, which only ops/block_weights.h reads.
const wire::Blockwise* BlockSchemeOf(const wire::Tensor& tensor);
// For a tensor of that kind in any other place.
absl::Status RefuseBlockScheme(const wire::Tensor& tensor);

// Fails where ReadScaling would, and copies nothing.
absl::Status CheckScaling(const wire::Tensor& tensor, DataType type);
// Nothing for plain numbers, or for blocks. `type` is the tensor's element type.
absl::StatusOr<std::optional<Scaling>> ReadScaling(const wire::Tensor& tensor, DataType type);

}  // namespace strop::tflite
