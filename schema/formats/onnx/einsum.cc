// Einsum as transposes, sums and batched matrix products, taking the operands from left to right.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "schema/formats/onnx/adapters.h"

namespace strop::onnx {
namespace {

// One character per axis. The axes of an ellipsis have digits, counted from its last axis, which is
// how they line up when broadcast.
using Labels = std::string;
static_assert(kMaxRank <= 10);

constexpr absl::string_view kEllipsis = "...";

struct Term {
  Value* value;
  Labels labels;
};

Labels Shared(const Labels& labels, const Labels& others, bool shared = true) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept),
                       [&](char label) { return absl::StrContains(others, label) == shared; });
  return kept;
}

Labels Without(const Labels& labels, const Labels& others) { return Shared(labels, others, false); }

absl::StatusOr<Labels> ParseLabels(absl::string_view text, int64_t ellipsis_rank) {
  const std::pair<std::string, std::string> sides =
      absl::StrSplit(text, absl::MaxSplits(kEllipsis, 1));
  if (!std::ranges::all_of(sides.first + sides.second, absl::ascii_isalpha)) {
    return Invalid("the equation has the term ", Quoted(text));
  }
  Labels labels = sides.first;
  for (int64_t i = absl::StrContains(text, kEllipsis) ? ellipsis_rank : 0; i-- > 0;) {
    labels.push_back(static_cast<char>('0' + i));
  }
  return labels + sides.second;
}

absl::StatusOr<Term> ParseTerm(absl::string_view text, Value* value) {
  if (absl::StrContains(text, kEllipsis)) {
    STROP_RETURN_IF_ERROR(CheckRank(value, "an operand with an ellipsis", 0, kMaxRank));
  }
  STROP_ASSIGN_OR_RETURN(
      Labels labels, ParseLabels(text, value->rank() + std::ssize(kEllipsis) - std::ssize(text)));
  if (std::ssize(labels) > kMaxRank ||
      (value->rank() >= 0 && std::ssize(labels) != value->rank())) {
    return Invalid("the term ", Quoted(text), " does not suit ", ToString(value->type));
  }
  return Term{value, std::move(labels)};
}

// Without an arrow, the result has the ellipsis and then the letters that occur once, sorted.
absl::StatusOr<Labels> ResultLabels(std::optional<absl::string_view> text,
                                    const std::map<char, int>& uses) {
  std::string implicit(kEllipsis);
  int64_t ellipsis_rank = 0;
  for (const auto& [label, count] : uses) {
    if (absl::ascii_isdigit(label)) ++ellipsis_rank;
    if (!absl::ascii_isdigit(label) && count == 1) implicit.push_back(label);
  }
  STROP_ASSIGN_OR_RETURN(Labels labels, ParseLabels(text.value_or(implicit), ellipsis_rank));
  for (const char label : labels) {
    if (!uses.contains(label) || std::ranges::count(labels, label) > 1) {
      return Invalid("the result's label ", std::string(1, label), " is repeated or in no operand");
    }
  }
  return labels;
}

Dims AxesOf(const Term& term, const Labels& labels) {
  Dims axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  return axes;
}

Value* Arranged(Speller& builder, const Term& term, const Labels& order) {
  return order.empty() ? term.value : builder.Transpose(term.value, AxesOf(term, order));
}

// A label that is there twice selects the diagonal.
Term WithoutRepeats(Speller& builder, Term term) {
  for (size_t first = 0; first < term.labels.size();) {
    const size_t second = term.labels.find(term.labels[first], first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    Dims order;
    Labels labels;
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(static_cast<int64_t>(axis));
      labels.push_back(term.labels[axis]);
    }
    order.insert(order.end(), {static_cast<int64_t>(first), static_cast<int64_t>(second)});
    Value* squares = builder.Transpose(term.value, order);
    Value* size = builder.SizeOfAxis(squares, -1);
    Value* flat = builder.ReshapeTo(squares, {builder.Add("Shape", {squares}, {{"end", -2}}),
                                              builder.Add("Mul", {size, size})});
    Value* step = builder.Add("Add", {size, builder.Ints({1})});
    term = {builder.Add("Gather", {flat, builder.Add("Mul", {builder.Iota(size), step})},
                        {{"axis", -1}}),
            labels + term.labels[first]};
  }
  return term;
}

Term SummedTo(Speller& builder, const Term& term, const Labels& kept) {
  const Dims axes = AxesOf(term, Without(term.labels, kept));
  if (axes.empty()) return term;
  return {builder.Add("ReduceSum", {term.value, builder.Ints(axes)}, {{"keepdims", 0}}),
          Shared(term.labels, kept)};
}

// The sizes of some axes, as a vector.
Value* SizesOf(Speller& builder, const Term& term, const Labels& labels) {
  return builder.Add("Gather",
                     {builder.Add("Shape", {term.value}), builder.Ints(AxesOf(term, labels))});
}

// The batch axes, then one axis for all of `rows` and one for all of `columns`.
Value* AsMatrices(Speller& builder, const Term& term, const Labels& batch, const Labels& rows,
                  const Labels& columns) {
  Value* arranged = Arranged(builder, term, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return arranged;
  std::vector<Value*> sizes = {SizesOf(builder, term, batch)};
  for (const Labels* group : {&rows, &columns}) {
    Value* product = builder.Ints({1});
    for (const int64_t axis : AxesOf(term, *group)) {
      product = builder.Add("Mul", {product, builder.SizeOfAxis(term.value, axis)});
    }
    sizes.push_back(product);
  }
  return builder.ReshapeTo(arranged, sizes);
}

Labels LabelsOfOnes(const Term& term) {
  Labels ones;
  for (int64_t axis = 0; axis < std::min<int64_t>(term.value->rank(), std::ssize(term.labels));
       ++axis) {
    if ((*term.value->type.shape)[axis] == 1) ones.push_back(term.labels[axis]);
  }
  return ones;
}

// Sums over the labels that are not `kept`.
Term Contract(Speller& builder, Term a, Term b, const Labels& kept) {
  // An axis of size 1 broadcasts, so each side can be summed over that label on its own.
  a = SummedTo(builder, a, kept + Without(b.labels, LabelsOfOnes(a) + LabelsOfOnes(b)));
  b = SummedTo(builder, b, kept + a.labels);
  const Labels batch = Shared(Shared(a.labels, b.labels), kept);
  const Labels inner = Without(a.labels, kept);
  const Labels rows = Without(a.labels, b.labels);
  const Labels columns = Without(b.labels, a.labels);
  Value* product = builder.Add("MatMul", {AsMatrices(builder, a, batch, rows, inner),
                                          AsMatrices(builder, b, batch, inner, columns)});
  if (rows.size() != 1 || columns.size() != 1) {
    product = builder.ReshapeTo(product, {builder.Add("Shape", {product}, {{"end", -2}}),
                                          SizesOf(builder, a, rows), SizesOf(builder, b, columns)});
  }
  return {product, batch + rows + columns};
}

absl::Status CheckDiagonals(const Term& term) {
  for (int64_t axis = 0; axis < term.value->rank(); ++axis) {
    const Shape& shape = *term.value->type.shape;
    if (Differ(shape[axis], shape[term.labels.find(term.labels[axis])])) {
      return Invalid("axes with one label differ in size in ", ToString(shape));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportEinsum(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(std::string equation, node.TakeOr<std::string>("equation", ""));
  absl::StrReplaceAll({{" ", ""}}, &equation);
  const std::vector<absl::string_view> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<absl::string_view> texts = absl::StrSplit(sides.front(), ',');
  if (texts.size() != node.inputs.size()) {
    return Invalid("the equation has ", texts.size(), " terms for ", node.inputs.size(), " inputs");
  }
  std::vector<Term> terms;
  std::map<char, int> uses;
  for (int i = 0; i < std::ssize(texts); ++i) {
    STROP_RETURN_IF_ERROR(node.Require({i}));
    STROP_ASSIGN_OR_RETURN(Term term, ParseTerm(texts[i], node.input(i)));
    STROP_RETURN_IF_ERROR(CheckDiagonals(term));
    for (const char label : term.labels) ++uses[label];
    terms.push_back(std::move(term));
  }
  STROP_ASSIGN_OR_RETURN(
      const Labels result,
      ResultLabels(sides.size() > 1 ? std::optional(sides[1]) : std::nullopt, uses));

  Speller& builder = node.builder;
  std::optional<Term> total;
  for (const Term& term : terms) {
    for (const char label : term.labels) --uses[label];
    Labels kept = result;
    for (const auto& [label, later_uses] : uses) {
      if (later_uses > 0) kept.push_back(label);
    }
    Term next = WithoutRepeats(builder, term);
    total = total ? Contract(builder, *total, next, kept) : SummedTo(builder, next, kept);
  }
  return node.Yield(builder.Add("Identity", {Arranged(builder, *total, result)}));
}

}  // namespace strop::onnx
