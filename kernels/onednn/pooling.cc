#include "kernels/onednn/primitive.h"
#include "schema/ops/op_def.h"

namespace strop::onednn {
namespace {

absl::StatusOr<Description> DescribePool(const Problem& problem) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no indices");
  const bool counts_padding =
      problem.op->name == "AveragePool" && problem.attrs.Flag("count_include_pad");
  Window window = Window::Of(problem);
  for (WindowAxis& axis : window.axes) {
    // oneDNN has no ceil_mode; more padding stands in for it.
    const int64_t needed = axis.Tap(axis.output - 1, axis.kernel - 1) + 1 - axis.input;
    if (needed > axis.pad_end && counts_padding) {
      return Unsupported("it would count the part of a window that ceil_mode adds");
    }
    axis.pad_end = std::max<int64_t>(needed, 0);
    if (axis.dilation > 1 && axis.kernel > 1) return Unsupported("the window is dilated");
    if (std::max(axis.pad_begin, axis.pad_end) >= axis.kernel) {
      return Unsupported("some windows lie wholly in the padding");
    }
  }
  const dnnl::algorithm algorithm = problem.op->name == "MaxPool" ? dnnl::algorithm::pooling_max
                                    : counts_padding ? dnnl::algorithm::pooling_avg_include_padding
                                                     : dnnl::algorithm::pooling_avg_exclude_padding;
  STROP_ASSIGN_OR_RETURN(const dnnl::primitive_attr attr, AttributesFor(problem));
  // One load per operation. On a plain tensor oneDNN reorders each slice there and back.
  return Description{.primitive = DescribePooling(algorithm, DescOf(problem.input()),
                                                  DescOf(problem.output()), DimsOf(window), attr),
                     .efficiency = problem.input().layout.is_plain() ? 0.02 : 0.2};
}

}  // namespace

void AddPoolingKernels(KernelList& kernels) {
  constexpr LayoutKinds kLayouts = {.channels_last = true, .blocked = true};
  kernels.push_back(DefineKernel<DescribePool>("AveragePool", kLayouts));
  AddInBothPrecisions(DefineKernel<DescribePool>("MaxPool", kLayouts), kernels);
}

}  // namespace strop::onednn
