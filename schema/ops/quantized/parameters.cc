// The parameters of the integer operators, to and from attributes.
#include <limits>
#include <utility>

#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

absl::Status NotAPair() { return Invalid("it needs two zero points and two multipliers"); }

}  // namespace

Saturation Saturation::Of(DataType type, int32_t zero_point) {
  const int64_t values = int64_t{1} << (8 * SizeOf(type));
  const int64_t min = kSignedTypes.Contains(type) ? -values / 2 : 0;
  return {type, zero_point, static_cast<int32_t>(min),
          static_cast<int32_t>(
              std::min<int64_t>(min + values - 1, std::numeric_limits<int32_t>::max()))};
}

Dims AttributeCodec<Saturation>::Encode(const Saturation& member) {
  return {static_cast<int64_t>(member.type), member.zero_point, member.min, member.max};
}

absl::Status AttributeCodec<Saturation>::Decode(const Dims& stored, Saturation& member) {
  const std::optional<DataType> type =
      stored.size() == 4 ? DataTypeFromNumber(stored[0]) : std::nullopt;
  if (!type || !std::ranges::all_of(stored, [](int64_t n) { return std::in_range<int32_t>(n); })) {
    return Invalid(AttributeText(stored), " is not a type, a zero point and a range");
  }
  member = {*type, static_cast<int32_t>(stored[1]), static_cast<int32_t>(stored[2]),
            static_cast<int32_t>(stored[3])};
  return absl::OkStatus();
}

absl::Status AttributeCodec<std::array<int32_t, 2>>::Decode(const Dims& stored,
                                                            std::array<int32_t, 2>& member) {
  if (stored.size() != member.size()) return NotAPair();
  STROP_RETURN_IF_ERROR(AttributeCodec<int32_t>::Decode(stored[0], member[0]));
  return AttributeCodec<int32_t>::Decode(stored[1], member[1]);
}

absl::Status AttributeCodec<std::array<float, 2>>::Decode(const Stored& stored,
                                                          std::array<float, 2>& member) {
  if (stored.size() != member.size()) return NotAPair();
  member = {stored[0], stored[1]};
  return absl::OkStatus();
}

const Saturation& FinalSaturation(const Params& params) {
  if (const auto* requantization = params.Find<Requantization>())
    return requantization->has_sum ? requantization->sum.output : requantization->output;
  if (const auto* pair = params.Find<QuantizedPair>()) return pair->output;
  if (const auto* average = params.Find<QuantizedAverage>()) return average->output;
  return params.Get<QuantizedSoftmaxParams>().output;
}

Params WithFinalSaturation(Params params, const Saturation& saturation) {
  if (params.Find<Requantization>() != nullptr) {
    auto& requantization = params.Edit<Requantization>();
    (requantization.has_sum ? requantization.sum.output : requantization.output) = saturation;
  } else if (params.Find<QuantizedPair>() != nullptr) {
    params.Edit<QuantizedPair>().output = saturation;
  } else if (params.Find<QuantizedAverage>() != nullptr) {
    params.Edit<QuantizedAverage>().output = saturation;
  } else {
    params.Edit<QuantizedSoftmaxParams>().output = saturation;
  }
  return params;
}

}  // namespace strop
