// Pad writes each byte once: first the kept part of the input, then the borders of each axis from
// the innermost outwards, each spanning the borders that are already there.
#include <algorithm>

#include "kernels/core/strided_copy.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

Dims PadsBefore(const KernelCall& call) {
  const int64_t rank = call.input().rank();
  const Dims axes = call.has_input(3) ? call.Ints(3) : AllAxes(rank);
  const ElementReader<int64_t> pads = call.Read<int64_t>(1);
  Dims before(rank, 0);
  for (int64_t i = 0; i < std::ssize(axes); ++i) before[WrapAxis(axes[i], rank)] = pads[i];
  return before;
}

// Fills places begin..end-1 of `axis`, counted from `corner`, the first kept element. `box` has the
// sizes of what has been written.
void FillBorder(const KernelCall& call, std::byte* corner, Dims box, int64_t axis, int64_t begin,
                int64_t end) {
  const auto element_size = static_cast<int64_t>(SizeOf(call.input().type));
  const std::string& mode = call.attrs().String("mode");
  const Dims strides = DenseStrides(call.output().dims);
  const auto at = [&](int64_t place) { return corner + place * strides[axis] * element_size; };
  const int64_t size = box[axis];
  if (mode == "constant") {
    box[axis] = end - begin;
    return FillStrided(element_size, box, call.In(2), at(begin), strides);
  }
  Dims source_strides = strides;
  for (int64_t place = begin; place < end; place += box[axis]) {
    const BorderRun run = BorderRunAt(mode, place, size);
    box[axis] = std::min(run.length, end - place);
    source_strides[axis] = run.step * strides[axis];
    CopyStrided(element_size, box, at(run.first), source_strides, at(place), strides);
  }
}

absl::Status RunPad(const KernelCall& call) {
  const size_t element_size = SizeOf(call.input().type);
  const Dims& from = call.input().dims;
  const Dims& to = call.output().dims;
  const Dims from_strides = DenseStrides(from);
  const Dims to_strides = DenseStrides(to);
  Dims before = PadsBefore(call);
  Dims cropped(from.size());
  Dims box(from.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    cropped[axis] = std::max<int64_t>(-before[axis], 0);
    before[axis] += cropped[axis];
    box[axis] = std::min(from[axis] - cropped[axis], to[axis] - before[axis]);
    if (box[axis] <= 0) {  // Only in constant mode.
      FillOutput(call, call.In(2));
      return absl::OkStatus();
    }
  }
  std::byte* corner = call.Out() + OffsetOf(before, to_strides) * element_size;
  CopyStrided(element_size, box, call.In() + OffsetOf(cropped, from_strides) * element_size,
              from_strides, corner, to_strides);
  for (int64_t axis = std::ssize(to); axis-- > 0;) {
    if (box[axis] == to[axis]) continue;
    FillBorder(call, corner, box, axis, -before[axis], 0);
    FillBorder(call, corner, box, axis, box[axis], to[axis] - before[axis]);
    corner -= before[axis] * to_strides[axis] * element_size;
    box[axis] = to[axis];
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferencePadKernel(KernelList& kernels) {
  kernels.push_back({.op = "Pad", .estimate = EstimateCopy, .run = RunPad});
}

}  // namespace strop
