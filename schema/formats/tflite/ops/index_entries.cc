#include "schema/formats/tflite/ops/index_entries.h"

#include <limits>

#include "schema/ops/ops.h"

namespace strop::tflite {
namespace {

// These bound the work for one entry. Converters stay far below them.
constexpr int kMostTracedMoves = 16;
constexpr int kDeepestFormula = 4;

struct IndexEntry {
  Value* tensor;
  int64_t place;
};

// 0 unless it is a tensor of indices with a fixed shape.
int64_t IndexCount(const Value& value) {
  const std::optional<Dims> dims = value.dims();
  const DataType type = value.type.element;
  return dims && (type == DataType::kI32 || type == DataType::kI64) ? ElementCount(*dims) : 0;
}

// The entry that the producer copies, if that is all it does.
std::optional<IndexEntry> CopiedEntry(IndexEntry entry) {
  const Node* node = entry.tensor->producer;
  if (node == nullptr) return std::nullopt;
  if (node->Is(op::kConcat) && entry.tensor->rank() == 1) {
    for (Value* part : node->inputs) {
      if (entry.place < IndexCount(*part)) return IndexEntry{part, entry.place};
      entry.place -= IndexCount(*part);
    }
    return std::nullopt;
  }
  Value* input = node->input(0);
  const int64_t count = input != nullptr ? IndexCount(*input) : 0;
  if (node->Is(op::kExpand) && count == 1) return IndexEntry{input, 0};
  const bool widens = node->Is(op::kCast) && entry.tensor->type.element == DataType::kI64;
  if ((node->op->reshapes || widens) && entry.place < count) return IndexEntry{input, entry.place};
  return std::nullopt;
}

IndexEntry FirstEntry(IndexEntry entry) {
  for (int moves = 0; moves < kMostTracedMoves; ++moves) {
    const std::optional<IndexEntry> earlier = CopiedEntry(entry);
    if (!earlier) break;
    entry = *earlier;
  }
  return entry;
}

Dim FormulaOf(IndexEntry entry, int depth) {
  const auto [tensor, place] = FirstEntry(entry);
  if (tensor->constant) return tensor->constant.Load().ToInts()[place];
  if (tensor->elements && !(*tensor->elements)[place].is_unknown()) {
    return (*tensor->elements)[place];
  }
  Dim opaque = Dim::Symbol(absl::StrCat("entry", tensor->id, ".", place));
  const Node* node = tensor->producer;
  if (node == nullptr || depth == kDeepestFormula || node->inputs.size() != 2) return opaque;
  if (!node->Is(op::kAdd) && !node->Is(op::kSub)) return opaque;
  std::vector<Dim> terms;
  for (Value* operand : node->inputs) {
    const int64_t count = IndexCount(*operand);
    if (count != 1 && count != IndexCount(*tensor)) return opaque;
    terms.push_back(FormulaOf({operand, count == 1 ? 0 : place}, depth + 1));
  }
  return node->Is(op::kAdd) ? terms[0] + terms[1] : terms[0] - terms[1];
}

}  // namespace

bool HoldsIndices(const Value& value, int64_t count) {
  return count > 0 && IndexCount(value) == count;
}

Dim EntryFormula(Value* indices, int64_t place) { return FormulaOf({indices, place}, 0); }

Value* EntryValue(Operator& op, Value* indices, int64_t place) {
  const IndexEntry first = FirstEntry({indices, place});
  if (IndexCount(*first.tensor) == 1) return first.tensor;
  return op.Pick(op.AsList(first.tensor), {first.place});
}

Value* ForwardIndex(Operator& op, Value* indices, int64_t place) {
  Value* index = EntryValue(op, indices, place);
  const Dim formula = EntryFormula(indices, place);
  if (formula.is_constant() && formula.value() >= 0) return index;
  if (op.scope().RelyOnCounter(index)) return index;
  const DataType type = index->type.element;
  Value* is_negative = op.Add(op::kLess, {index, op.Scalar(type, 0)});
  // No axis of a TFLite tensor is this long.
  Value* outside = op.Scalar(type, std::numeric_limits<int32_t>::min());
  return op.Add(op::kWhere, {is_negative, outside, index});
}

}  // namespace strop::tflite
