#include "optimizer/passes/attention_reshapes.h"

#include <algorithm>

#include "optimizer/passes/match.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// Finds sizes in the shapes of values that come before the pattern.
class SizeFinder {
 public:
  explicit SizeFinder(Patch& patch) : patch_(patch) {}

  // The value and a few before it, which is where the heads were still apart.
  void Add(Value* value) {
    for (int i = 0; i < 4 && value != nullptr; ++i) {
      if (value->type.shape) sources_.push_back(value);
      value = value->producer != nullptr ? value->producer->input(0) : nullptr;
    }
  }

  // Null if a size is nowhere to be found.
  Value* Sizes(const Shape& shape) const {
    std::vector<Value*> sizes;
    for (const Dim& size : shape) {
      if (sizes.emplace_back(Find(size)) == nullptr) return nullptr;
    }
    return patch_.Add(op::kConcat, std::move(sizes), {.axis = 0});
  }

  // Keeps the last two axes. A transpose of those stays last, where Attention can absorb it.
  Value* WithBatch(Value* matrices, Shape batch) const {
    if (PermutationBehind(matrices) == LastTwoSwapped(matrices->rank())) {
      Value* inner = WithBatch(matrices->producer->input(0), batch);
      return inner ? patch_.Transpose(inner, LastTwoSwapped(std::ssize(batch) + 2)) : nullptr;
    }
    batch.insert(batch.end(), matrices->type.shape->end() - 2, matrices->type.shape->end());
    return Reshaped(matrices, batch);
  }

  Value* Reshaped(Value* value, const Shape& shape) const {
    Value* sizes = Sizes(shape);
    return sizes ? patch_.Add(op::kReshape, {value, sizes}, {.allowzero = true}) : nullptr;
  }

 private:
  Value* Find(const Dim& size) const {
    if (size.is_constant()) return patch_.Ints({size.value()});
    for (Value* source : sources_) {
      const Shape& shape = *source->type.shape;
      const int64_t axis = std::ranges::find(shape, size) - shape.begin();
      if (axis < source->rank()) {
        return patch_.Add(op::kShape, {source}, {.start = axis, .end = axis + 1});
      }
    }
    return nullptr;
  }

  Patch& patch_;
  std::vector<Value*> sources_;
};

Shape LeadingAxes(const Value& value, int64_t dropped) {
  return {value.type.shape->begin(), value.type.shape->end() - dropped};
}

}  // namespace

std::optional<RegroupedRows> RegroupRows(const std::array<Value*, 3>& operands,
                                         const Value& product, const Value& masked,
                                         const std::vector<ScoreMask>& masks, Patch& patch) {
  const auto& [q, k, v] = operands;
  const Shape batch = LeadingAxes(product, 2);
  SizeFinder finder(patch);
  for (Value* operand : operands) {
    if (operand->rank() < 2 || LeadingAxes(*operand, 2) != batch) return std::nullopt;
    finder.Add(operand);
  }
  for (const ScoreMask& mask : masks) finder.Add(mask.condition ? mask.condition : mask.operand);

  // The axes after `split` divide the queries of one head of keys.
  Shape rows = LeadingAxes(masked, 1);
  auto split = rows.end() - 1;
  while (Product(Shape(rows.begin(), split)) != Product(batch)) {
    if (split == rows.begin()) return std::nullopt;
    --split;
  }
  if (Product(Shape(split, rows.end())) != LeadingAxes(product, 1).back()) return std::nullopt;
  Shape key_batch(rows.begin(), split);
  key_batch.resize(rows.size() - 1, 1);
  rows.push_back(q->type.shape->back());
  Shape output = LeadingAxes(product, 1);
  output.push_back(v->type.shape->back());

  const RegroupedRows regrouped = {
      {finder.Reshaped(q, rows), finder.WithBatch(k, key_batch), finder.WithBatch(v, key_batch)},
      finder.Sizes(output)};
  if (std::ranges::count(regrouped.operands, nullptr) > 0 || !regrouped.output_shape) {
    return std::nullopt;
  }
  return regrouped;
}

}  // namespace strop
