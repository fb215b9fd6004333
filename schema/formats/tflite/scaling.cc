#include "schema/formats/tflite/scaling.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "schema/formats/tflite/flat.h"
#include "schema/formats/tflite/newer_fields.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::tflite {
namespace {

Value* ZeroPoints(Builder& builder, const Scaling& scaling, DataType type) {
  const std::vector<int64_t>& all = scaling.zero_points;
  const bool alike = std::ranges::count(all, all.front()) == std::ssize(all);
  Tensor points = Tensor::Allocate(type, alike ? Dims() : scaling.dims);
  for (int64_t i = 0; i < points.count(); ++i) StoreElement(type, points.mutable_data(), i, all[i]);
  return builder.AddConstant(points);
}

// Some converters give a vector, such as a bias, the axis of the weights that it belongs to.
int64_t AxisOfScales(const wire::Tensor& tensor) {
  return Count(tensor.shape()) == 1 ? 0 : tensor.quantization()->axis();
}

absl::Status CheckPairs(const wire::Tensor& tensor, DataType type) {
  const wire::Quantization& stored = *tensor.quantization();
  const int64_t count = Count(stored.scales());
  const int64_t points = Count(stored.zero_points());
  if (points > 1 && points != count) {
    return Invalid("it has ", count, " scales and ", points, " zero points");
  }
  const Saturation range = Saturation::Of(SizeOf(type) > sizeof(int32_t) ? DataType::kI32 : type);
  const uint8_t* const point_bytes = points > 0 ? stored.zero_points()->Data() : nullptr;
  for (int64_t i = 0; i < points; ++i) {
    int64_t point = 0;  // Writers align these to four bytes only.
    std::memcpy(&point, point_bytes + i * sizeof(point), sizeof(point));
    if (point < range.min || point > range.max) {
      return Invalid("its zero point is ", point, ", which is outside ", NameOf(type));
    }
  }
  for (const float scale : *stored.scales()) {
    if (!std::isfinite(scale) || scale < 0) return Invalid("it has a scale of ", scale);
  }
  const int64_t axis = AxisOfScales(tensor);
  if (count > 1 &&
      (axis < 0 || axis >= Count(tensor.shape()) || tensor.shape()->Get(axis) != count)) {
    return Invalid("it has ", count, " scales for axis ", axis, " of ",
                   ToString(Items(tensor.shape())));
  }
  return absl::OkStatus();
}

// Whether the tensor has one scale, or one for each index of an axis.
absl::StatusOr<bool> HasPairs(const wire::Tensor& tensor, DataType type) {
  const wire::Quantization* stored = tensor.quantization();
  if (stored == nullptr || !IsInteger(type) || BlockSchemeOf(tensor) != nullptr) return false;
  if (stored->scheme_type() != wire::QuantizationScheme::NONE) {
    const absl::string_view name = wire::EnumNameQuantizationScheme(stored->scheme_type());
    return Unsupported("its quantization is ", name.empty() ? "of an unknown kind" : name,
                       ", and only one scale per tensor, index of one axis or block is supported");
  }
  STROP_RETURN_IF_ERROR(RefuseNewerFields(*stored));
  // Most files give every tensor a quantization table, and some fill it with a scale of 0.
  const int64_t count = Count(stored->scales());
  return count > 1 || (count == 1 && stored->scales()->Get(0) != 0);
}

}  // namespace

Value* Scaling::Scales(Builder& builder) const {
  return builder.AddConstant(Tensor::Of(dims, scales));
}

Value* Scaling::Dequantize(Builder& builder, Value* stored) const {
  return builder.Add(op::kDequantizeLinear,
                     {stored, Scales(builder), ZeroPoints(builder, *this, stored->type.element)});
}

Value* Scaling::Quantize(Builder& builder, Value* real, DataType type) const {
  return builder.Add(op::kQuantizeLinear,
                     {real, Scales(builder), ZeroPoints(builder, *this, type)});
}

const wire::Blockwise* BlockSchemeOf(const wire::Tensor& tensor) {
  return tensor.quantization() != nullptr ? tensor.quantization()->scheme_as_blockwise() : nullptr;
}

absl::Status RefuseBlockScheme(const wire::Tensor& tensor) {
  if (BlockSchemeOf(tensor) == nullptr) return absl::OkStatus();
  return Unsupported(
      "its quantization is blockwise, which only the constant weights of FULLY_CONNECTED, "
      "EMBEDDING_LOOKUP and DEQUANTIZE may have");
}

absl::Status CheckScaling(const wire::Tensor& tensor, DataType type) {
  STROP_ASSIGN_OR_RETURN(const bool has_pairs, HasPairs(tensor, type));
  // Tensors of wider types are sizes or biases, whose own scales are never used.
  return has_pairs && kQuantizedTypes.Contains(type) ? CheckPairs(tensor, type) : absl::OkStatus();
}

absl::StatusOr<std::optional<Scaling>> ReadScaling(const wire::Tensor& tensor, DataType type) {
  STROP_ASSIGN_OR_RETURN(const bool has_pairs, HasPairs(tensor, type));
  if (!has_pairs) return std::nullopt;
  if (absl::Status status = CheckPairs(tensor, type); !status.ok()) {
    if (kQuantizedTypes.Contains(type)) return status;
    return std::nullopt;
  }
  const wire::Quantization& stored = *tensor.quantization();
  Scaling scaling{Items(stored.scales()), Items(stored.zero_points())};
  const int64_t shared_point = scaling.zero_points.empty() ? 0 : scaling.zero_points.front();
  scaling.zero_points.resize(scaling.scales.size(), shared_point);
  if (scaling.scales.size() > 1) {
    scaling.dims.assign(Count(tensor.shape()) - AxisOfScales(tensor), 1);
    scaling.dims.front() = std::ssize(scaling.scales);
  }
  return scaling;
}

}  // namespace strop::tflite
