#include "optimizer/lowering/placement.h"

#include <algorithm>
#include <array>
#include <functional>

#include "kernels/registry.h"
#include "optimizer/lowering/growing_axes.h"
#include "optimizer/lowering/memory_order.h"
#include "schema/graph/op_def.h"
#include "schema/ops/attention.h"
#include "schema/ops/registry.h"
#include "schema/ops/transpose.h"
#include "schema/support/sort.h"

namespace strop {
namespace {

Dims NonUnitAxes(const Dims& dims) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

std::optional<Layout> ViewedLayout(const Problem& plain, const Layout& layout) {
  if (plain.op->reshapes) return ReshapedLayout(plain.input().dims, plain.output().dims, layout);
  if (!plain.Is(op::kTranspose) || layout.block() != 0) return std::nullopt;
  const int64_t rank = plain.input().rank();
  return Layout::Ordered(
      Permuted(Inverse(plain.params.Get<TransposeParams>().Permutation(rank)), layout.Order(rank)));
}

std::optional<Choice> AsView(const Problem& plain, const Layout& layout) {
  const std::optional<Layout> viewed = ViewedLayout(plain, layout);
  if (!viewed) return std::nullopt;
  Choice view = InLayout(plain, {});
  view.kernel = ReferenceKernel(plain.op->id);
  view.input_layouts[0] = layout;
  view.output_layouts[0] = *viewed;
  return view;
}

std::optional<Choice> WithKeysFirst(const Problem& plain) {
  if (!plain.Is(op::kAttention)) return std::nullopt;
  const auto& params = plain.params.Get<AttentionParams>();
  Choice choice = InLayout(plain, {});
  for (const int i : {1, 2}) {
    Operand& operand = choice.problem.inputs[i];
    const int64_t rank = operand.rank();
    // The kernels need the depth innermost.
    if (operand.constant || (params.IsInterleaved(i) && params.IsTransposed(i)))
      return std::nullopt;
    const int64_t keys = rank - (params.IsTransposed(i) ? 1 : params.IsInterleaved(i) ? 3 : 2);
    choice.input_layouts[i] = operand.layout = Layout::Ordered(AxisFirst(keys, rank));
  }
  return choice;
}

}  // namespace

std::optional<Layout> ReshapedLayout(const Dims& input, const Dims& output, const Layout& layout) {
  if (layout.is_plain()) return layout;
  if (layout.block() != 0 || ElementCount(input) == 0) return std::nullopt;
  const Dims from = NonUnitAxes(input);
  const Dims to = NonUnitAxes(output);
  const Dims input_strides = layout.Strides(input);
  // Split both shapes into the shortest runs of axes that hold equally many elements. If an input
  // run is contiguous in memory, its innermost stride gives the strides of the output run.
  Dims strides(output.size());
  for (size_t i = 0, j = 0; i < from.size(); ++i, ++j) {
    const size_t first = j;
    for (int64_t read = input[from[i]], written = output[to[j]]; read != written;) {
      if (written < read) {
        written *= output[to[++j]];
        continue;
      }
      const int64_t axis = from[++i];
      if (input_strides[from[i - 1]] != input_strides[axis] * input[axis]) return std::nullopt;
      read *= input[axis];
    }
    strides[to[j]] = input_strides[from[i]];
    for (size_t k = j; k > first; --k) strides[to[k - 1]] = strides[to[k]] * output[to[k]];
  }
  std::array<size_t, kMaxRank> by_stride{};
  std::ranges::copy(to, by_stride.begin());
  SortIndices({by_stride.data(), to.size()},
              [&](size_t axis) { return -static_cast<double>(strides[axis]); });
  Dims order = AllAxes(std::ssize(output));
  for (size_t k = 0; k < to.size(); ++k) order[to[k]] = static_cast<int64_t>(by_stride[k]);
  const Layout channels_last = Layout::ChannelsLast(std::ssize(output));
  return SameBytes(output, Layout::Ordered(order), channels_last) ? channels_last
                                                                  : Layout::Ordered(order);
}

std::vector<Placement> NativePlacements(const Problem& plain, const Target& target) {
  std::vector<Placement> placements = {{}};
  const int64_t rank = plain.output().rank();
  if (rank < 3 || rank > 5) return placements;
  LayoutKinds kinds;
  for (const KernelDef& kernel : KernelsFor(plain.op->id)) {
    kinds.channels_last |= kernel.layouts.channels_last;
    kinds.blocked |= kernel.layouts.blocked;
    kinds.reads_plain |= kernel.layouts.reads_plain;
  }
  const auto add = [&](const Layout& layout) {
    placements.push_back({Placement::Kind::kNative, layout});
    if (kinds.reads_plain) placements.push_back({Placement::Kind::kFromPlain, layout});
  };
  if (kinds.channels_last) add(Layout::ChannelsLast(rank));
  // A block of channels fills one vector register of floats.
  if (kinds.blocked) add(Layout::Blocked(target.Has(feature::kAvx512) ? 16 : 8));
  return placements;
}

int64_t PlacedRank(const Problem& plain, Placement::Kind kind) {
  const bool is_of_input = kind == Placement::Kind::kView ||
                           (kind == Placement::Kind::kMemoryOrder && !plain.op->elementwise);
  return is_of_input && plain.has_input(0) ? plain.input().rank() : plain.output().rank();
}

Choice InLayout(const Problem& plain, const Placement& placement) {
  Choice choice{.problem = plain, .placement = placement};
  choice.input_layouts.reserve(plain.inputs.size());
  for (size_t i = 0; i < plain.inputs.size(); ++i) {
    const bool stays_plain = i == 0 && placement.kind == Placement::Kind::kFromPlain;
    if (plain.has_input(i) && plain.op->IsDataInput(i) && !stays_plain) {
      choice.problem.inputs[i].layout = placement.layout;
    }
    choice.input_layouts.push_back(choice.problem.inputs[i].layout);
  }
  for (Operand& output : choice.problem.outputs) output.layout = placement.layout;
  choice.output_layouts.assign(plain.outputs.size(), placement.layout);
  return choice;
}

std::optional<Choice> Place(const Node& node, const Problem& plain, const Placement& placement,
                            const Target& target) {
  std::optional<Choice> choice;
  if (placement.kind == Placement::Kind::kView) {
    choice = AsView(plain, placement.layout);
  } else if (placement.kind == Placement::Kind::kMemoryOrder) {
    choice = ProblemInMemoryOrder(node, plain, placement.layout);
  } else if (placement.kind == Placement::Kind::kKeysFirst) {
    choice = WithKeysFirst(plain);
  } else if (!node.op->reshapes &&
             std::ranges::count(NativePlacements(plain, target), placement) > 0) {
    choice = InLayout(plain, placement);
  }
  if (choice) choice->placement = placement;
  return choice;
}

bool ReadsInputLayout(const KernelDef& kernel, const Problem& problem) {
  return !problem.has_input(0) || problem.input().layout == problem.output().layout ||
         kernel.layouts.reads_plain;
}

bool IsConvOrGemm(const Problem& problem) {
  const OpDef& op = *problem.op;
  return (op.float_form ? *FindOp(op.float_form) : op).has_epilogue();
}

}  // namespace strop
