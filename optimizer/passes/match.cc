#include "optimizer/passes/match.h"

#include "schema/ops/axes.h"

namespace strop {

Node* ProducedBy(const Value* value, absl::string_view op) {
  Node* producer = value != nullptr ? value->producer : nullptr;
  return producer != nullptr && producer->Is(op) ? producer : nullptr;
}

std::optional<double> ScalarOf(const Value* value) {
  if (value == nullptr || !value->constant || value->constant.count() != 1) return std::nullopt;
  return value->constant.Load().Read<double>()[0];
}

std::optional<Dims> IntsOf(const Value* value) {
  if (value == nullptr || !value->constant || !IsInteger(value->type.element)) return std::nullopt;
  const std::vector<int64_t> values = value->constant.Load().ToInts();
  return Dims(values.begin(), values.end());
}

bool ProvablySameShape(const Value* a, const Value* b) {
  return a != nullptr && b != nullptr && a->type.shape && a->type.shape == b->type.shape;
}

std::optional<std::vector<double>> PerChannel(const Value* value, int64_t rank, int64_t axis,
                                              int64_t channels) {
  if (value == nullptr || !value->constant || value->rank() > rank) return std::nullopt;
  if (const std::optional<double> scalar = ScalarOf(value)) {
    return std::vector<double>(channels, *scalar);
  }
  const int64_t own_axis = axis - (rank - value->rank());
  if (own_axis < 0 || value->constant.dims()[own_axis] != channels ||
      value->constant.count() != channels) {
    return std::nullopt;
  }
  return value->constant.Load().ToDoubles();
}

std::optional<Dims> PadAmounts(const Node& pad) {
  const std::optional<Dims> axes = NamedAxes(pad);
  const std::optional<Dims> pads = IntsOf(pad.input(1));
  if (!axes || !pads || pads->size() != 2 * axes->size()) return std::nullopt;
  const int64_t rank = pad.input(0)->rank();
  Dims amounts(2 * rank, 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    amounts[(*axes)[i]] = (*pads)[i];
    amounts[rank + (*axes)[i]] = (*pads)[axes->size() + i];
  }
  return amounts;
}

}  // namespace strop
