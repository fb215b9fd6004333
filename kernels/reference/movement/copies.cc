// Operators that are a strided copy, or a few.
#include "kernels/copy/copy_list.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/axes.h"
#include "schema/ops/movement/rearranging.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/movement/slicing.h"

namespace strop {
namespace {

absl::Status BindReshaping(const Problem& problem, Binder& binder) {
  AddInputCopy(problem, binder);
  return absl::OkStatus();
}

absl::Status BindOneCopy(const Problem& problem, Binder& binder, DimSpan dims, CopyList::View from,
                         DimSpan target_strides) {
  CopyList(binder, problem.input().type).Add(dims, from, {.strides = target_strides});
  return absl::OkStatus();
}

absl::Status BindSlice(const Problem& problem, Binder& binder) {
  const StridedView view =
      SliceView(problem.input().dims, ShapingInts(problem, 1), ShapingInts(problem, 2),
                ShapingInts(problem, 3), ShapingInts(problem, 4));
  const Dims& dims = problem.output().dims;
  return BindOneCopy(problem, binder, dims, {0, view.offset, view.strides}, DenseStrides(dims));
}

absl::Status BindExpand(const Problem& problem, Binder& binder) {
  const Dims& dims = problem.output().dims;
  return BindOneCopy(problem, binder, dims,
                     {.strides = BroadcastStrides(problem.input().dims, dims)}, DenseStrides(dims));
}

// Concat if kJoins, and else Split.
template <bool kJoins>
absl::Status BindParts(const Problem& problem, Binder& binder) {
  const Operand& whole = kJoins ? problem.output() : problem.input();
  const std::vector<Operand>& parts = kJoins ? problem.inputs : problem.outputs;
  const AroundAxis around(whole.dims, AxisOf(problem));
  const Dims whole_strides = {around.size * around.inner, 1};
  CopyList copies(binder, whole.type);
  CopyList::View in_whole{.strides = whole_strides};
  for (int i = 0; i < std::ssize(parts); ++i) {
    const int64_t columns = parts[i].count() / around.outer;
    const Dims part_strides = {columns, 1};
    const CopyList::View part{i, 0, part_strides};
    if (parts[i].pitch != 0) {
      // It lies in the whole already.
    } else if (kJoins && i == 0 && (around.outer == 1 || parts[0].count() == whole.count())) {
      // The output starts with this input, and may be its memory: appending costs the new rows
      // only.
      AddInputCopy(problem, binder);
    } else {
      copies.Add({around.outer, columns}, kJoins ? part : in_whole, kJoins ? in_whole : part);
    }
    in_whole.offset += columns;
  }
  return absl::OkStatus();
}

// Tile is one strided copy, with each axis split in two: which repeat, and the index within the
// input.
absl::Status BindTile(const Problem& problem, Binder& binder) {
  const Dims& from = problem.input().dims;
  const Dims& to = problem.output().dims;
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
  return BindOneCopy(problem, binder, dims, {.strides = source}, target);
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

absl::Status BindDepthToSpace(const Problem& problem, Binder& binder) {
  const BlockViews views = ViewsOfBlocks(
      problem.input(), problem.output(), problem.params.Get<SpaceToDepthParams>().blocksize,
      problem.params.Get<DepthToSpaceParams>().mode == DepthToSpaceParams::Mode::kCrd);
  return BindOneCopy(problem, binder, views.dims, {.strides = views.deep_strides},
                     views.wide_strides);
}

absl::Status BindSpaceToDepth(const Problem& problem, Binder& binder) {
  const BlockViews views =
      ViewsOfBlocks(problem.output(), problem.input(),
                    problem.params.Get<SpaceToDepthParams>().blocksize, /*channel_first=*/false);
  return BindOneCopy(problem, binder, views.dims, {.strides = views.wide_strides},
                     views.deep_strides);
}

}  // namespace

void AddReferenceCopyKernels(KernelList& kernels) {
  for (const OpId op :
       OpIds{op::kIdentity, op::kReshape, op::kFlatten, op::kSqueeze, op::kUnsqueeze}) {
    kernels.push_back({.op = op, .estimate = EstimateCopy, .bind = BindReshaping});
  }
  const auto add = [&](OpId op, decltype(KernelDef::bind) bind, LayoutKinds layouts = {}) {
    kernels.push_back({.op = op, .layouts = layouts, .estimate = EstimateCopy, .bind = bind});
  };
  add(op::kSlice, BindSlice);
  add(op::kExpand, BindExpand);
  add(op::kConcat, BindParts</*kJoins=*/true>);
  add(op::kSplit, BindParts</*kJoins=*/false>);
  add(op::kTile, BindTile);
  add(op::kDepthToSpace, BindDepthToSpace, {.channels_last = true});
  add(op::kSpaceToDepth, BindSpaceToDepth, {.channels_last = true});
}

}  // namespace strop
