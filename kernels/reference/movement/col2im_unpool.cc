// Operators that put the contents of sliding windows back into an image.
#include "kernels/core/window_taps.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/movement/folding.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

absl::Status RunMaxUnpool(const KernelCall& call, Region /*whole*/) {
  const size_t size = SizeOf(call.input().type);
  const int64_t places = call.output().count();
  const ElementReader<int64_t> indices = call.Read<int64_t>(1);
  for (int64_t i = 0, count = call.input().count(); i < count; ++i) {
    const int64_t place = indices[i];
    if (place < 0 || place >= places) {
      return Invalid("the index ", place, " is outside an output of ", places, " elements");
    }
    CopyBytes(call.Out() + place * size, call.In() + i * size, size);
  }
  return absl::OkStatus();
}

// Like a transposed convolution in which each tap has an input plane of its own.
absl::Status RunCol2Im(const KernelCall& call, Region region) {
  STROP_ASSIGN_OR_RETURN(const FoldedAxes axes,
                         FoldedWindow(call.params<Col2ImParams>(), call.Ints(2)));
  Window window{.rank = static_cast<int>(axes.size())};
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis& axis = window.axes[Window::kAxes - window.rank + i];
    axis = axes[i];
    axis.output = call.output().dims[2 + i];
    axis.input = WindowPlaces(axis, axis.output).value();
  }
  const int64_t taps = window.Volume(&WindowAxis::kernel);
  const int64_t places = window.Volume(&WindowAxis::input);
  const int64_t pixels = window.Volume(&WindowAxis::output);
  const ElementReader<double> input = call.Read<double>();
  for (int64_t i = region.begin; i < region.end; ++i) {
    double sum = 0;
    ForEachTransposedTap(window, i % pixels, [&](int64_t tap, int64_t place) {
      sum += input[(i / pixels * taps + tap) * places + place];
    });
    call.Write<double>().Set(i, sum);
  }
  return absl::OkStatus();
}

absl::Status BindCol2Im(const Problem& problem, Binder& binder) {
  if (problem.input().is_empty()) {
    AddOutputFill(problem, binder);
    return absl::OkStatus();
  }
  const int64_t taps = problem.input().dims[1] / problem.output().dims[1];
  return BindWork(binder, RunCol2Im, problem.output().count(), taps);
}

}  // namespace

void AddReferenceCol2ImUnpoolKernels(KernelList& kernels) {
  kernels.push_back(
      {.op = op::kMaxUnpool, .estimate = EstimateCopy, .bind = BindOnFilled<RunMaxUnpool>});
  kernels.push_back({.op = op::kCol2Im, .bind = BindCol2Im});
}

}  // namespace strop
