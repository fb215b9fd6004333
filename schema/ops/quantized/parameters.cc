// The parameters of the integer operators, to and from attributes.
#include <limits>

#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// As the attribute `output` or `sum_output`: type, zero point, min, max.
Dims Spelled(const Saturation& saturation) {
  return {static_cast<int64_t>(saturation.type), saturation.zero_point, saturation.min,
          saturation.max};
}

Saturation Unspelled(const Dims& numbers) {
  return {static_cast<DataType>(numbers[0]), static_cast<int32_t>(numbers[1]),
          static_cast<int32_t>(numbers[2]), static_cast<int32_t>(numbers[3])};
}

QuantizedPair PairFrom(const Dims& zero_points, const std::vector<float>& multipliers,
                       const Dims& output) {
  return {{static_cast<int32_t>(zero_points[0]), static_cast<int32_t>(zero_points[1])},
          {multipliers[0], multipliers[1]},
          Unspelled(output)};
}

}  // namespace

Saturation Saturation::Of(DataType type, int32_t zero_point) {
  const int64_t values = int64_t{1} << (8 * SizeOf(type));
  const int64_t min = kSignedTypes.Contains(type) ? -values / 2 : 0;
  return {type, zero_point, static_cast<int32_t>(min),
          static_cast<int32_t>(
              std::min<int64_t>(min + values - 1, std::numeric_limits<int32_t>::max()))};
}

Saturation Saturation::From(const Attributes& attrs) { return Unspelled(attrs.Ints("output")); }

void Saturation::StoreIn(Attributes& attrs) const { attrs.Set("output", Spelled(*this)); }

QuantizedPair QuantizedPair::From(const Attributes& attrs) {
  return PairFrom(attrs.Ints("zero_points"), attrs.Get<std::vector<float>>("multipliers"),
                  attrs.Ints("output"));
}

Attributes QuantizedPair::ToAttributes() const {
  return {{"zero_points", Dims{zero_points[0], zero_points[1]}},
          {"multipliers", std::vector{multipliers[0], multipliers[1]}},
          {"output", Spelled(output)}};
}

Requantization Requantization::From(const Attributes& attrs) {
  Requantization result{attrs.Get<std::vector<float>>("multipliers"), Saturation::From(attrs)};
  if (attrs.Has("sum_output")) {
    result.sum =
        PairFrom(attrs.Ints("sum_zero_points"), attrs.Get<std::vector<float>>("sum_multipliers"),
                 attrs.Ints("sum_output"));
    result.rounds_before_sum = attrs.Flag("rounds_before_sum");
  }
  return result;
}

void Requantization::StoreIn(Attributes& attrs, bool has_residual) const {
  attrs.Set("multipliers", multipliers);
  output.StoreIn(attrs);
  if (!has_residual) return;
  for (const auto& [name, value] : sum.ToAttributes()) attrs.Set("sum_" + name, value);
  attrs.Set("rounds_before_sum", rounds_before_sum);
}

QuantizedAverage QuantizedAverage::From(const Attributes& attrs) {
  return {static_cast<int32_t>(attrs.Int("input_zero_point")), attrs.Float("multiplier"),
          Saturation::From(attrs)};
}

void QuantizedAverage::StoreIn(Attributes& attrs) const {
  attrs.Set("input_zero_point", input_zero_point);
  attrs.Set("multiplier", multiplier);
  output.StoreIn(attrs);
}

}  // namespace strop
