// Attention reads keys and values where they lie, in place of the copies that repeat their heads or
// transpose them. For a cache, such a copy would cost more than the attention of a new token.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// The axes of keys or values.
struct KeyAxes {
  int64_t heads;
  int64_t keys;
};

// Whether the shapes are equal but for the number of keys, which need only be possibly so.
// Exporters take it from whichever input has it, and nothing says that two inputs agree.
bool AgreeButForKeys(Shape a, const Shape& b, int64_t key_axis) {
  if (a.size() != b.size() || Differ(a[key_axis], b[key_axis])) return false;
  a[key_axis] = b[key_axis];
  return a == b;
}

// The x whose axis of heads, of size 1, the value repeats.
Value* RepeatedAlong(const Value& value, KeyAxes axes) {
  const Node* node = value.producer;
  if (node == nullptr || node->inputs.empty()) return nullptr;
  Value* x = node->input(0);
  const bool repeats =
      node->Is(op::kExpand) || node->Is(op::kTile) ||
      (node->Is(op::kConcat) && std::ranges::count(node->inputs, x) == std::ssize(node->inputs));
  if (!repeats || !x->type.shape) return nullptr;
  Shape shape = *value.type.shape;
  shape[axes.heads] = 1;
  // An Expand can stretch only a single key, which Attention does as well or refuses. That takes a
  // mask that is longer than the cache, unless the model fixes the length.
  const bool stretches = node->Is(op::kExpand) && x->rank() == value.rank() &&
                         !(*x->type.shape)[axes.keys].is_constant() &&
                         !shape[axes.keys].is_constant();
  return (stretches ? AgreeButForKeys(shape, *x->type.shape, axes.keys) : shape == *x->type.shape)
             ? x
             : nullptr;
}

// The x of a Gather that takes 0, 0, ..., 1, 1, ... along the axis.
Value* GatheredInGroups(const Value& value, int64_t axis) {
  const Node* gather = ProducedBy(&value, op::kGather);
  if (gather == nullptr || gather->input(1)->rank() != 1 ||
      WrapAxis(gather->params.Get<GatherParams>().axis, value.rank()) != axis) {
    return nullptr;
  }
  const std::optional<Dims> heads = IntsOf(gather->input(1));
  const Dim& count = (*gather->input(0)->type.shape)[axis];
  if (!heads || heads->empty() || !count.is_constant() || count == 0 ||
      std::ssize(*heads) % count.value() != 0) {
    return nullptr;
  }
  for (int64_t i = 0; i < std::ssize(*heads); ++i) {
    if ((*heads)[i] != i / (std::ssize(*heads) / count.value())) return nullptr;
  }
  return gather->input(0);
}

// A value that gives this one when each of its heads is repeated as often. Null if none shows.
Value* WithoutRepeats(Value* value, KeyAxes axes, Patch& patch) {
  if (const std::optional<Dims> order = PermutationBehind(value)) {
    Value* inner = WithoutRepeats(value->producer->input(0),
                                  {(*order)[axes.heads], (*order)[axes.keys]}, patch);
    return inner != nullptr ? patch.Transpose(inner, *order) : nullptr;
  }
  if (Value* x = RepeatedAlong(*value, axes)) return x;
  if (Value* x = GatheredInGroups(*value, axes.heads)) return x;
  // [..., heads, repeats, ...] to [..., heads * repeats, ...]. If all other axes stay, so do the
  // keys.
  if (value->producer == nullptr || !value->producer->op->reshapes) return nullptr;
  const Value& apart = *value->producer->input(0);
  if (apart.rank() != value->rank() + 1) return nullptr;
  const int64_t repeats = axes.heads + 1;
  Shape joined = *apart.type.shape;
  joined[axes.heads] = joined[axes.heads] * joined[repeats];
  joined.erase(joined.begin() + repeats);
  if (!AgreeButForKeys(joined, *value->type.shape, axes.keys)) return nullptr;
  Value* x = RepeatedAlong(apart, {repeats, axes.keys + (axes.keys > axes.heads ? 1 : 0)});
  return x != nullptr ? patch.Add(op::kSqueeze, {x, patch.Ints({repeats})}) : nullptr;
}

// Attention(q, repeat(k), repeat(v)) = Attention(q, k, v), with grouped heads
void GroupHeads(Node& node, Patch& patch) {
  if (!node.Is(op::kAttention)) return;
  AttentionParams params = node.params.Get<AttentionParams>();
  std::vector<Value*> inputs = node.inputs;
  const auto axis_of = [&](int i) { return inputs[i]->rank() - (params.IsInterleaved(i) ? 2 : 3); };
  const auto heads_of = [&](int i) {
    return axis_of(i) >= 0 ? (*inputs[i]->type.shape)[axis_of(i)] : Dim::Unknown();
  };
  const Dim heads = heads_of(1);
  if (params.stacked || axis_of(0) < 0 || heads != heads_of(2) ||
      (!params.grouped && Differ(heads, heads_of(0)))) {
    return;
  }
  for (const int i : {1, 2}) {
    const int64_t keys = inputs[i]->rank() - (params.IsInterleaved(i)  ? 3
                                              : params.IsTransposed(i) ? 1
                                                                       : 2);
    inputs[i] = WithoutRepeats(inputs[i], {axis_of(i), keys}, patch);
    if (inputs[i] == nullptr) return;
  }
  if (heads_of(1) != heads_of(2)) return patch.Decline("its keys and values repeat unequally");
  // The repeats may be there to stretch a single query head. Several groups would refuse that.
  if (!params.grouped && heads != heads_of(0) && !Differ(heads_of(1), 1)) {
    return patch.Decline("the queries may have another number of heads");
  }
  params.grouped = true;
  patch.Replace(patch.Rebuild(node, std::move(inputs), Params(params)));
}

// Whether the value may be far longer than what this run adds to it.
bool MayBeCache(const Value* value) {
  while (value->producer != nullptr && value->producer->op->reshapes) {
    value = value->producer->input(0);
  }
  const Node* node = value->producer;
  return node == nullptr ? !value->constant : node->Is(op::kConcat) || node->op->updates_input;
}

// Attention(q, kᵀ, vᵀ) = Attention(q, k, v), read with other strides. Keys that were computed in
// this run are read by many queries, which repay the transpose.
void AbsorbTransposes(Node& node, Patch& patch) {
  if (!node.Is(op::kAttention)) return;
  AttentionParams params = node.params.Get<AttentionParams>();
  std::vector<Value*> inputs = node.inputs;
  for (const int i : {1, 2}) {
    if (params.IsInterleaved(i) || inputs[i]->rank() < 2 ||
        PermutationBehind(inputs[i]) != LastTwoSwapped(inputs[i]->rank()) ||
        !MayBeCache(inputs[i]->producer->input(0))) {
      continue;
    }
    inputs[i] = inputs[i]->producer->input(0);
    params.transposed ^= int64_t{1} << i;
  }
  if (inputs != node.inputs) patch.Replace(patch.Rebuild(node, std::move(inputs), Params(params)));
}

}  // namespace

Pass ReadCacheInPlacePass() {
  return {"read-cache-in-place",
          "attentions rid of copies that repeat or transpose keys and values",
          {GroupHeads, AbsorbTransposes}};
}

}  // namespace strop
