// Pad writes each byte once: first the kept part of the input, then the borders of each axis from
// the innermost outwards, each spanning the borders that are already there.
#include <algorithm>

#include "kernels/copy/copy_list.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

Dims PadsBefore(const Problem& problem) {
  const int64_t rank = problem.input().rank();
  const Dims pads = ShapingInts(problem, 1);
  Dims axes = ShapingInts(problem, 3);
  if (!problem.has_input(3)) axes = AllAxes(rank);
  Dims before(rank, 0);
  for (int64_t i = 0; i < std::ssize(axes); ++i) before[WrapAxis(axes[i], rank)] = pads[i];
  return before;
}

int PadValueSource(const Problem& problem) { return problem.has_input(2) ? 2 : CopyList::kZero; }

// Fills places begin..end-1 of `axis`, counted from `corner`, the first kept element. `box` has the
// sizes of what has been written.
void FillBorder(const Problem& problem, int64_t corner, Dims box, int64_t axis, int64_t begin,
                int64_t end, CopyList& copies) {
  const PadParams::Mode mode = problem.params.Get<PadParams>().mode;
  const Dims strides = DenseStrides(problem.output().dims);
  const auto at = [&](int64_t place) { return corner + place * strides[axis]; };
  const int64_t size = box[axis];
  if (mode == PadParams::Mode::kConstant) {
    box[axis] = end - begin;
    return copies.AddFill(box, PadValueSource(problem), {0, at(begin), strides});
  }
  Dims source_strides = strides;
  for (int64_t place = begin; place < end; place += box[axis]) {
    BorderRun run = BorderRunAt(mode, place, size);
    // A border wider than its period is copied from its own earlier part, doubling each time, which
    // keeps the list of copies short.
    if (const int64_t repeated = (place - begin) / run.period * run.period; repeated > 0) {
      run = {.first = place - repeated, .step = 1, .length = repeated};
    }
    box[axis] = std::min(run.length, end - place);
    source_strides[axis] = run.step * strides[axis];
    copies.Add(box, {CopyList::kFirstOutput, at(run.first), source_strides},
               {0, at(place), strides});
  }
}

absl::Status BindPad(const Problem& problem, Binder& binder) {
  const Dims& from = problem.input().dims;
  const Dims& to = problem.output().dims;
  const Dims from_strides = DenseStrides(from);
  const Dims to_strides = DenseStrides(to);
  Dims before = PadsBefore(problem);
  CopyList copies(binder, problem.input().type);
  Dims cropped(from.size());
  Dims box(from.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    cropped[axis] = std::max<int64_t>(-before[axis], 0);
    before[axis] += cropped[axis];
    box[axis] = std::min(from[axis] - cropped[axis], to[axis] - before[axis]);
    if (box[axis] <= 0) {  // Only in constant mode.
      copies.AddFill(to, PadValueSource(problem), {.strides = to_strides});
      return absl::OkStatus();
    }
  }
  int64_t corner = OffsetOf(before, to_strides);
  copies.Add(box, {0, OffsetOf(cropped, from_strides), from_strides}, {0, corner, to_strides});
  for (int64_t axis = std::ssize(to); axis-- > 0;) {
    FillBorder(problem, corner, box, axis, -before[axis], 0, copies);
    FillBorder(problem, corner, box, axis, box[axis], to[axis] - before[axis], copies);
    corner -= before[axis] * to_strides[axis];
    box[axis] = to[axis];
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferencePadKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kPad, .estimate = EstimateCopy, .bind = BindPad});
}

}  // namespace strop
