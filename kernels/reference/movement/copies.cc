// Operators that are a strided copy, or a few.
#include "kernels/core/strided_copy.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/movement/slicing.h"

namespace strop {
namespace {

absl::Status RunReshaping(const KernelCall& call) {
  if (call.In() != call.Out()) {
    CopyDense(SizeOf(call.input().type), call.input().count(), call.In(), call.Out());
  }
  return absl::OkStatus();
}

absl::Status CopyView(const KernelCall& call, const StridedView& view) {
  const size_t element_size = SizeOf(call.input().type);
  const Dims& dims = call.output().dims;
  CopyStrided(element_size, dims, call.In() + view.offset * element_size, view.strides, call.Out(),
              DenseStrides(dims));
  return absl::OkStatus();
}

absl::Status RunSlice(const KernelCall& call) {
  return CopyView(
      call, SliceView(call.input().dims, call.Ints(1), call.Ints(2), call.Ints(3), call.Ints(4)));
}

absl::Status RunExpand(const KernelCall& call) {
  return CopyView(call, {.strides = BroadcastStrides(call.input().dims, call.output().dims)});
}

// Calls copy(part, {rows, columns}, byte offset in the whole, elements per row of the whole).
template <typename Copy>
void ForEachPart(const KernelCall& call, const Operand& whole, const std::vector<Operand>& parts,
                 const Copy& copy) {
  const AroundAxis around(whole.dims, call.attrs().Int("axis"));
  size_t offset = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t columns = parts[i].count() / around.outer;
    copy(i, Dims{around.outer, columns}, offset, around.size * around.inner);
    offset += columns * SizeOf(whole.type);
  }
}

absl::Status RunConcat(const KernelCall& call) {
  ForEachPart(call, call.output(), call.problem.inputs,
              [&](size_t part, DimSpan dims, size_t offset, int64_t row) {
                CopyStrided(SizeOf(call.input().type), dims, call.In(part), {dims[1], 1},
                            call.Out() + offset, {row, 1});
              });
  return absl::OkStatus();
}

absl::Status RunSplit(const KernelCall& call) {
  ForEachPart(call, call.input(), call.problem.outputs,
              [&](size_t part, DimSpan dims, size_t offset, int64_t row) {
                CopyStrided(SizeOf(call.input().type), dims, call.In() + offset, {row, 1},
                            call.Out(part), {dims[1], 1});
              });
  return absl::OkStatus();
}

// Each axis is two: the repeat, and the place within the input.
absl::Status RunTile(const KernelCall& call) {
  const Dims& from = call.input().dims;
  const Dims& to = call.output().dims;
  const Dims from_strides = DenseStrides(from);
  const Dims to_strides = DenseStrides(to);
  using Doubled = absl::InlinedVector<int64_t, size_t{2} * kMaxRank>;
  Doubled dims;
  Doubled source;
  Doubled target;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    dims.insert(dims.end(), {to[axis] / from[axis], from[axis]});
    source.insert(source.end(), {0, from_strides[axis]});
    target.insert(target.end(), {from[axis] * to_strides[axis], to_strides[axis]});
  }
  CopyStrided(SizeOf(call.input().type), dims, call.In(), source, call.Out(), target);
  return absl::OkStatus();
}

// Both sides of DepthToSpace and SpaceToDepth, over the axes
// [batch, channel, row, row in the block, column, column in the block].
struct BlockViews {
  Dims dims;
  Dims deep_strides;
  Dims wide_strides;
};

BlockViews ViewsOfBlocks(const Operand& deep, const Operand& wide, int64_t block,
                         bool channel_first) {
  const Dims d = deep.layout.Strides(deep.dims);
  const Dims w = wide.layout.Strides(wide.dims);
  const int64_t channels = wide.dims[1];
  const int64_t per_channel = d[1] * (channel_first ? block * block : 1);
  const int64_t per_column = d[1] * (channel_first ? 1 : channels);
  return {{deep.dims[0], channels, deep.dims[2], block, deep.dims[3], block},
          {d[0], per_channel, d[2], per_column * block, d[3], per_column},
          {w[0], w[1], w[2] * block, w[2], w[3] * block, w[3]}};
}

absl::Status RunDepthToSpace(const KernelCall& call) {
  const BlockViews views = ViewsOfBlocks(call.input(), call.output(), call.attrs().Int("blocksize"),
                                         call.attrs().String("mode") == "CRD");
  CopyStrided(SizeOf(call.input().type), views.dims, call.In(), views.deep_strides, call.Out(),
              views.wide_strides);
  return absl::OkStatus();
}

absl::Status RunSpaceToDepth(const KernelCall& call) {
  const BlockViews views = ViewsOfBlocks(call.output(), call.input(), call.attrs().Int("blocksize"),
                                         /*channel_first=*/false);
  CopyStrided(SizeOf(call.input().type), views.dims, call.In(), views.wide_strides, call.Out(),
              views.deep_strides);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceCopyKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view op, decltype(KernelDef::run) run,
                       LayoutKinds layouts = {}) {
    kernels.push_back({.op = op, .layouts = layouts, .estimate = EstimateCopy, .run = run});
  };
  for (const char* op : {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}) {
    add(op, RunReshaping);
  }
  add("Slice", RunSlice);
  add("Expand", RunExpand);
  add("Concat", RunConcat);
  add("Split", RunSplit);
  add("Tile", RunTile);
  add("DepthToSpace", RunDepthToSpace, {.channels_last = true});
  add("SpaceToDepth", RunSpaceToDepth, {.channels_last = true});
}

}  // namespace strop
