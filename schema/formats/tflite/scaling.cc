#include "schema/formats/tflite/scaling.h"

#include <algorithm>
#include <cmath>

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

absl::StatusOr<Scaling> ReadPairs(const wire::Quantization& stored, DimSpan dims, DataType type) {
  Scaling scaling{.scales = Items(stored.scales())};
  const int64_t count = std::ssize(scaling.scales);
  const std::vector<int64_t> zero_points = Items(stored.zero_points());
  const int64_t points = std::ssize(zero_points);
  if (points > 1 && points != count) {
    return Invalid("it has ", count, " scales and ", points, " zero points");
  }
  const Saturation range = Saturation::Of(SizeOf(type) > sizeof(int32_t) ? DataType::kI32 : type);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t point = points > 0 ? zero_points[i % points] : 0;
    if (point < range.min || point > range.max) {
      return Invalid("its zero point is ", point, ", which is outside ", NameOf(type));
    }
    if (!std::isfinite(scaling.scales[i]) || scaling.scales[i] < 0) {
      return Invalid("it has a scale of ", scaling.scales[i]);
    }
    scaling.zero_points.push_back(point);
  }
  if (count == 1) return scaling;
  // Some converters give a vector, such as a bias, the axis of the weights that it belongs to.
  const int64_t axis = dims.size() == 1 ? 0 : stored.axis();
  if (axis < 0 || axis >= std::ssize(dims) || dims[axis] != count) {
    return Invalid("it has ", count, " scales for axis ", axis, " of ", ToString(dims));
  }
  scaling.dims.assign(dims.size() - axis, 1);
  scaling.dims.front() = count;
  return scaling;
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

absl::StatusOr<std::optional<Scaling>> ReadScaling(const wire::Tensor& tensor, DataType type) {
  const wire::Quantization* stored = tensor.quantization();
  if (stored == nullptr || !IsInteger(type) || BlockSchemeOf(tensor) != nullptr)
    return std::nullopt;
  if (stored->scheme_type() != wire::QuantizationScheme::NONE) {
    const absl::string_view name = wire::EnumNameQuantizationScheme(stored->scheme_type());
    return Unsupported("its quantization is ", name.empty() ? "of an unknown kind" : name,
                       ", and only one scale per tensor, index of one axis or block is supported");
  }
  STROP_RETURN_IF_ERROR(RefuseNewerFields(*stored));
  // Most files give every tensor a quantization table, and some fill it with a scale of 0.
  if (Count(stored->scales()) == 0) return std::nullopt;
  if (Count(stored->scales()) == 1 && stored->scales()->Get(0) == 0) return std::nullopt;
  absl::StatusOr<Scaling> scaling = ReadPairs(*stored, Items(tensor.shape()), type);
  if (scaling.ok()) return *std::move(scaling);
  // Tensors of wider types are sizes or biases, whose own scales are never used.
  if (!kQuantizedTypes.Contains(type)) return std::nullopt;
  return scaling.status();
}

}  // namespace strop::tflite
