// Einsum as transposes, sums and batched MatMuls, taking the operands from left to right.
#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"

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

// How many axes the term's ellipsis stands for. Nothing if the rank is not known before the run.
std::optional<int64_t> EllipsisRank(absl::string_view text, const Value* value) {
  if (!absl::StrContains(text, kEllipsis)) return 0;
  if (value->rank() < 0) return std::nullopt;
  return value->rank() + std::ssize(kEllipsis) - std::ssize(text);
}

absl::StatusOr<Term> ParseTerm(absl::string_view text, Value* value, int64_t ellipsis_rank) {
  STROP_ASSIGN_OR_RETURN(Labels labels, ParseLabels(text, ellipsis_rank));
  if (std::ssize(labels) > kMaxRank ||
      (value->rank() >= 0 && std::ssize(labels) != value->rank())) {
    return Invalid("the term ", Quoted(text), " does not suit ", ToString(value->type));
  }
  return Term{value, std::move(labels)};
}

// An operand's sizes before, in and after its ellipsis.
struct EllipsisSizes {
  Value* before;
  Value* inside;
  Value* after;

  static EllipsisSizes Of(Decomposer& builder, absl::string_view text, Value* value) {
    const auto start = static_cast<int64_t>(text.find(kEllipsis));
    const int64_t following = std::ssize(text) - std::ssize(kEllipsis) - start;
    const int64_t end = following > 0 ? -following : kMaxRank;
    return {builder.SizesOfAxes(value, 0, start), builder.SizesOfAxes(value, start, end),
            builder.SizesOfAxes(value, end)};
  }
};

// Where a rank is unknown, the ellipses are broadcast against each other and flattened to one axis.
// Changes the operands that have one, and returns the sizes that the axis stands for.
Value* FlattenEllipses(Decomposer& builder, absl::Span<const absl::string_view> texts,
                       std::vector<Value*>& operands) {
  std::map<size_t, EllipsisSizes> sizes;
  // Only its shape is read, so it is never computed.
  Value* broadcast = builder.Scalar(DataType::kBool, 0);
  for (size_t i = 0; i < texts.size(); ++i) {
    if (EllipsisRank(texts[i], operands[i]).value_or(1) <= 0) continue;
    sizes[i] = EllipsisSizes::Of(builder, texts[i], operands[i]);
    broadcast = builder.Add(op::kExpand, {broadcast, sizes[i].inside});
  }
  Value* common = builder.Add(op::kShape, {broadcast});
  for (const auto& [i, own] : sizes) {
    Value* missing =
        builder.Add(op::kSub, {builder.SizeOfAxis(common, 0), builder.SizeOfAxis(own.inside, 0)});
    Value* ones = builder.Add(op::kExpand, {builder.Ints({1}), missing});
    Value* aligned = builder.ReshapeTo(operands[i], {own.before, ones, own.inside, own.after});
    Value* whole =
        builder.Add(op::kExpand, {aligned, builder.Concat({own.before, common, own.after})});
    operands[i] = builder.ReshapeTo(whole, {own.before, builder.Count(common), own.after});
  }
  return common;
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

Value* Arranged(Decomposer& builder, const Term& term, const Labels& order) {
  return order.empty() ? term.value : builder.Transpose(term.value, AxesOf(term, order));
}

// A label that is there twice selects the diagonal.
Term WithoutRepeats(Decomposer& builder, Term term) {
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
    Value* flat = builder.ReshapeTo(squares, {builder.Add(op::kShape, {squares}, {.end = -2}),
                                              builder.Add(op::kMul, {size, size})});
    Value* step = builder.Add(op::kAdd, {size, builder.Ints({1})});
    term = {builder.Add(op::kGather, {flat, builder.Add(op::kMul, {builder.Iota(size), step})},
                        {.axis = -1}),
            labels + term.labels[first]};
  }
  return term;
}

Term SummedTo(Decomposer& builder, const Term& term, const Labels& kept) {
  const Dims axes = AxesOf(term, Without(term.labels, kept));
  if (axes.empty()) return term;
  return {builder.Add(op::kReduceSum, {term.value, builder.Ints(axes)}, {.keepdims = false}),
          Shared(term.labels, kept)};
}

// The sizes of some axes, as a vector.
Value* SizesOf(Decomposer& builder, const Term& term, const Labels& labels) {
  return builder.Add(op::kGather,
                     {builder.Add(op::kShape, {term.value}), builder.Ints(AxesOf(term, labels))});
}

// The batch axes, then one axis for all of `rows` and one for all of `columns`.
Value* AsMatrices(Decomposer& builder, const Term& term, const Labels& batch, const Labels& rows,
                  const Labels& columns) {
  Value* arranged = Arranged(builder, term, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return arranged;
  std::vector<Value*> sizes = {SizesOf(builder, term, batch)};
  for (const Labels* group : {&rows, &columns}) {
    Value* product = builder.Ints({1});
    for (const int64_t axis : AxesOf(term, *group)) {
      product = builder.Add(op::kMul, {product, builder.SizeOfAxis(term.value, axis)});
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

// Unknown if the rank is.
Dim SizeOfLabel(const Term& term, char label) {
  const auto axis = static_cast<int64_t>(term.labels.find(label));
  return axis < term.value->rank() ? (*term.value->type.shape)[axis] : Dim::Unknown();
}

// Expands the contracted axes to the other term's sizes: MatMul does not broadcast those, and a
// dynamic dimension may turn out to be 1. An Expand that changes nothing is left out of the plan.
Term BroadcastTo(Decomposer& builder, const Term& term, const Term& other, const Labels& inner) {
  const auto may_grow = [&](char label) {
    if (!absl::StrContains(inner, label)) return false;
    const Dim own = SizeOfLabel(term, label);
    const Dim theirs = SizeOfLabel(other, label);
    // Constant sizes that differ are expanded too, so that Expand's shape rule refuses them.
    return own != theirs && (!own.is_constant() || theirs.is_constant());
  };
  if (std::ranges::none_of(term.labels, may_grow)) return term;
  std::vector<Value*> sizes;
  for (const char label : term.labels) {
    sizes.push_back(may_grow(label) ? SizesOf(builder, other, {label}) : builder.Ints({1}));
  }
  // A Transpose that moves nothing, to refuse a wrong rank that Expand would accept.
  Value* checked = Arranged(builder, term, term.labels);
  return {builder.Add(op::kExpand, {checked, builder.Concat(sizes)}), term.labels};
}

// Sums over the labels that are not `kept`.
Term Contract(Decomposer& builder, Term a, Term b, const Labels& kept) {
  // An axis of size 1 broadcasts, so each side can be summed over that label on its own.
  a = SummedTo(builder, a, kept + Without(b.labels, LabelsOfOnes(a) + LabelsOfOnes(b)));
  b = SummedTo(builder, b, kept + a.labels);
  const Labels batch = Shared(Shared(a.labels, b.labels), kept);
  const Labels inner = Without(a.labels, kept);
  const Labels rows = Without(a.labels, b.labels);
  const Labels columns = Without(b.labels, a.labels);
  std::tie(a, b) = std::pair(BroadcastTo(builder, a, b, inner), BroadcastTo(builder, b, a, inner));
  Value* product = builder.Add(op::kMatMul, {AsMatrices(builder, a, batch, rows, inner),
                                             AsMatrices(builder, b, batch, inner, columns)});
  if (rows.size() != 1 || columns.size() != 1) {
    product = builder.ReshapeTo(product, {builder.Add(op::kShape, {product}, {.end = -2}),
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
  std::vector<std::optional<int64_t>> ellipsis_ranks;
  for (int i = 0; i < std::ssize(texts); ++i) {
    STROP_RETURN_IF_ERROR(node.Require({i}));
    ellipsis_ranks.push_back(EllipsisRank(texts[i], node.input(i)));
  }
  Decomposer& builder = node.builder;
  const bool flattens = std::ranges::any_of(ellipsis_ranks, [](const auto& rank) { return !rank; });
  Value* ellipsis_sizes = flattens ? FlattenEllipses(builder, texts, node.inputs) : nullptr;

  std::vector<Term> terms;
  std::map<char, int> uses;
  for (int i = 0; i < std::ssize(texts); ++i) {
    const int64_t rank = ellipsis_ranks[i].value_or(1);
    STROP_ASSIGN_OR_RETURN(Term term, ParseTerm(texts[i], node.input(i),
                                                flattens ? std::min<int64_t>(rank, 1) : rank));
    STROP_RETURN_IF_ERROR(CheckDiagonals(term));
    for (const char label : term.labels) ++uses[label];
    terms.push_back(std::move(term));
  }
  STROP_ASSIGN_OR_RETURN(
      const Labels result,
      ResultLabels(sides.size() > 1 ? std::optional(sides[1]) : std::nullopt, uses));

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
  Value* y = Arranged(builder, *total, result);
  if (!flattens || !absl::StrContains(result, '0'))
    return node.Yield(builder.Add(op::kIdentity, {y}));
  const auto axis = static_cast<int64_t>(result.find('0'));
  return node.Yield(builder.ReshapeTo(
      y, {builder.SizesOfAxes(y, 0, axis), ellipsis_sizes, builder.SizesOfAxes(y, axis + 1)}));
}

}  // namespace strop::onnx
