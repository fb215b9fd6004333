// Two transposes, casts, slices, pads or concatenations in a row become one.
#include <algorithm>
#include <map>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/axes.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

// The bits of precision of a type: a float's significand, or an integer's magnitude.
int64_t SignificantBits(DataType type) {
  switch (type) {
    case DataType::kBool:
      return 1;
    case DataType::kBF16:
      return 8;
    case DataType::kF16:
      return 11;
    case DataType::kF32:
      return 24;
    case DataType::kF64:
      return 53;
    default:
      return 8 * static_cast<int64_t>(SizeOf(type)) - (kSignedTypes.Contains(type) ? 1 : 0);
  }
}

bool HoldsEveryValue(DataType wide, DataType narrow) {
  if (IsFloat(narrow)) return IsFloat(wide) && SizeOf(wide) > SizeOf(narrow);
  if (kSignedTypes.Contains(narrow) && kUnsignedTypes.Contains(wide)) return false;
  return SignificantBits(wide) >= SignificantBits(narrow);
}

// Cast(Cast(x, wide), type) = Cast(x, type)
void MergeCastPair(Node& node, Patch& patch) {
  const Node* first = node.Is(op::kCast) ? ProducedBy(node.input(0), op::kCast) : nullptr;
  if (first == nullptr) return;
  const DataType from = first->input(0)->type.element;
  const DataType between = first->output()->type.element;
  if (!HoldsEveryValue(between, from)) {
    return patch.Decline(NameOf(between), " does not hold every ", NameOf(from));
  }
  patch.Replace(patch.Add(op::kCast, {first->input(0)}, node.params));
}

struct AxisSlice {
  int64_t start;
  int64_t end;
  int64_t step;
};

// By axis. Nothing unless every argument is a constant.
std::optional<std::map<int64_t, AxisSlice>> AxisSlices(const Node& slice) {
  const std::optional<Dims> axes = NamedAxes(slice);
  const std::optional<Dims> starts = IntsOf(slice.input(1));
  const std::optional<Dims> ends = IntsOf(slice.input(2));
  if (!axes || !starts || !ends) return std::nullopt;
  const std::optional<Dims> steps = slice.input(4) ? IntsOf(slice.input(4)) : Dims(axes->size(), 1);
  if (!steps) return std::nullopt;
  std::map<int64_t, AxisSlice> slices;
  for (size_t i = 0; i < axes->size(); ++i) {
    slices[(*axes)[i]] = {(*starts)[i], (*ends)[i], (*steps)[i]};
  }
  return slices;
}

// The same slice with non-negative indices, and a step small enough to multiply. Nothing if it runs
// backwards or counts from the end of a dynamic dimension.
std::optional<AxisSlice> Forwards(AxisSlice slice, const Dim& size) {
  constexpr int64_t kLargestMergedStep = 1 << 20;
  if (slice.step < 0 || slice.step > kLargestMergedStep) return std::nullopt;
  for (int64_t* index : {&slice.start, &slice.end}) {
    if (*index < 0 && !size.is_constant()) return std::nullopt;
    // Shape inference reads an index of 2 * kMaxTensorBytes as "to the end".
    *index =
        std::clamp<int64_t>(*index < 0 ? *index + size.value() : *index, 0, 2 * kMaxTensorBytes);
  }
  return slice;
}

// x[a:b:s][c:d:t] = x[a + c*s : min(b, a + d*s) : s*t], and slices of different axes just join
void MergeSlicePair(Node& node, Patch& patch) {
  const Node* first = node.Is(op::kSlice) ? ProducedBy(node.input(0), op::kSlice) : nullptr;
  if (first == nullptr) return;
  auto merged = AxisSlices(*first);
  const auto later = AxisSlices(node);
  if (!merged || !later) return;
  for (const auto& [axis, slice] : *later) {
    const auto [place, is_new] = merged->emplace(axis, slice);
    if (is_new) continue;
    const auto outer = Forwards(place->second, (*first->input(0)->type.shape)[axis]);
    const auto inner = Forwards(slice, (*node.input(0)->type.shape)[axis]);
    if (!outer || !inner) {
      return patch.Decline("axis ", axis, " is cut backwards, or from an end that is not known");
    }
    place->second = {outer->start + inner->start * outer->step,
                     std::min(outer->end, outer->start + inner->end * outer->step),
                     outer->step * inner->step};
  }
  Dims starts;
  Dims ends;
  Dims axes;
  Dims steps;
  for (const auto& [axis, slice] : *merged) {
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    axes.push_back(axis);
    steps.push_back(slice.step);
  }
  patch.Replace(patch.Add(op::kSlice, {first->input(0), patch.Ints(starts), patch.Ints(ends),
                                       patch.Ints(axes), patch.Ints(steps)}));
}

std::optional<double> PadFilling(const Node& pad) {
  if (pad.params.Get<PadParams>().mode != PadParams::Mode::kConstant) return std::nullopt;
  return pad.input(2) != nullptr ? ScalarOf(pad.input(2)) : 0;
}

// Pad(Pad(x, p, c), q, c) = Pad(x, p + q, c)
void MergePadPair(Node& node, Patch& patch) {
  const Node* first = node.Is(op::kPad) ? ProducedBy(node.input(0), op::kPad) : nullptr;
  if (first == nullptr) return;
  std::optional<Dims> amounts = PadAmounts(*first);
  const std::optional<Dims> more = PadAmounts(node);
  if (!amounts || !more) return;
  if (!PadFilling(node) || PadFilling(node) != PadFilling(*first)) {
    return patch.Decline("the two do not fill with the same constant");
  }
  for (size_t i = 0; i < amounts->size(); ++i) {
    if ((*amounts)[i] < 0 || (*more)[i] < 0) return patch.Decline("one of the two crops");
    (*amounts)[i] += (*more)[i];
  }
  patch.Replace(patch.Add(op::kPad, {first->input(0), patch.Ints(*amounts), node.input(2)}));
}

// Concat(a, Concat(b, c)) = Concat(a, b, c), which copies b and c once
void MergeConcats(Node& node, Patch& patch) {
  // Merging a longer chain, one step at a time, would take quadratic time.
  constexpr size_t kMostMergedParts = 64;
  if (!node.Is(op::kConcat)) return;
  std::vector<Value*> parts;
  std::vector<Node*> merged;
  const Value* shared = nullptr;
  for (Value* part : node.inputs) {
    Node* inner = ProducedBy(part, op::kConcat);
    const bool nested = inner != nullptr && NamedAxes(node) && NamedAxes(*inner) == NamedAxes(node);
    if (nested && part->readers.size() + part->output_uses == 1) {
      parts.insert(parts.end(), inner->inputs.begin(), inner->inputs.end());
      merged.push_back(inner);
    } else {
      parts.push_back(part);
      if (nested) shared = part;
    }
  }
  if (merged.empty() && shared != nullptr)
    return patch.Decline(Quoted(shared->name), " is also needed elsewhere");
  if (merged.empty() || parts.size() > kMostMergedParts) return;
  patch.Consume(merged);
  patch.Replace(patch.Add(op::kConcat, std::move(parts), node.params));
}

}  // namespace

// Transpose(Transpose(x, p), q) = Transpose(x, p[q])
void MergeTransposePair(Node& node, Patch& patch) {
  if (!node.Is(op::kTranspose)) return;
  const std::optional<Dims> first = PermutationBehind(node.input(0));
  if (!first) return;
  const Dims second = node.params.Get<TransposeParams>().Permutation(std::ssize(*first));
  patch.Replace(patch.Transpose(node.input(0)->producer->input(0), Permuted(*first, second)));
}

Pass MergeMovementPass() {
  return {.name = "merge-movement",
          .summary = "pairs of transposes, casts, slices, pads or concats merged",
          .rules = {MergeTransposePair, MergeCastPair, MergeSlicePair, MergePadPair, MergeConcats},
          .is_local = true};
}

}  // namespace strop
