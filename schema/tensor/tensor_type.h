#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/tensor/dim.h"
#include "schema/tensor/dims.h"
#include "schema/tensor/shape_memory.h"

namespace strop {

// Also a list of numbers that may be sizes.
using Shape = std::vector<Dim, ShapeAllocator<Dim>>;

Shape ToShape(DimSpan dims);
// Nothing unless every size is a constant.
std::optional<Dims> ToDims(absl::Span<const Dim> shape);
Dim Product(absl::Span<const Dim> shape);
// "batch x 3 x 224 x 224" for a symbolic shape, otherwise as for Dims.
std::string ToString(const Shape& shape);

// real = scale * (stored - zero_point), with one pair for the tensor or one per index of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  std::optional<int64_t> axis;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

struct TensorType {
  DataType element = DataType::kF32;
  // Nothing if even the rank is unknown.
  std::optional<Shape> shape;
  // Null for plain numbers.
  std::shared_ptr<const Quantization> quantization;
};

// CheckDims, for the sizes that are known.
absl::Status CheckType(const TensorType& type);

// "float32 1x3x224x224".
std::string ToString(const TensorType& type);

}  // namespace strop
