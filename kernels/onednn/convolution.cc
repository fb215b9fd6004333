#include "schema/ops/convolution.h"

#include <algorithm>

#include "absl/strings/match.h"

#include "kernels/onednn/primitive.h"
#include "schema/ops/activation.h"
#include "schema/ops/window.h"

namespace strop::onednn {
namespace {

// oneDNN has kernels for a planar (NCHW) input only for the few colour channels of a first layer.
constexpr int64_t kMostPlainInputChannels = 4;

// The share of a vector's lanes that these channels fill.
double LaneUse(int64_t channels, const Target& target) {
  const int64_t lanes = target.Has(feature::kAvx512) ? 16 : 8;
  return static_cast<double>(channels) / static_cast<double>(CeilDivide(channels, lanes) * lanes);
}

double ConvolutionEfficiency(const Problem& problem, absl::string_view implementation,
                             const Target& target) {
  const int64_t groups = problem.params.Get<ConvGeometry>().group;
  const int64_t group_in = problem.input().dims[1] / groups;
  const int64_t group_out = problem.output().dims[1] / groups;
  if (groups > 1 && group_in == 1 && !absl::StrContains(implementation, "gemm:")) {
    return 0.3 * LaneUse(groups, target);  // One load per multiplication.
  }
  // oneDNN's fallback: im2col, and a GEMM for each group.
  if (absl::StrContains(implementation, "gemm:")) {
    return 0.45 * std::min(1.0, static_cast<double>(group_out) / 32);
  }
  const bool pads_input = problem.input().layout.block() != 0;
  return 0.85 * LaneUse(group_out, target) * (pads_input ? LaneUse(group_in, target) : 1);
}

// oneDNN's register tiles run along the last axis, so that should be long. Axes of size 1 can stand
// anywhere without changing the memory, so those at the end move to the front. A dynamic axis
// stays, so that the weights have one shape at all sizes.
void PutLongAxisLast(Window& window, std::initializer_list<Operand*> operands) {
  for (int moved = 1; moved < window.rank; ++moved) {
    const WindowAxis& last = window.axes.back();
    if (last.input != 1 || last.output != 1 || last.kernel != 1) return;
    if ((*operands.begin())->IsDynamic(2 + window.rank - moved)) return;
    std::rotate(window.axes.end() - window.rank, window.axes.end() - 1, window.axes.end());
    for (Operand* operand : operands) {
      std::rotate(operand->dims.begin() + 2, operand->dims.end() - 1, operand->dims.end());
    }
  }
}

// Whether a transposed convolution may have outputs that no input reaches.
bool MayLeaveGaps(const WindowAxis& axis) {
  if (axis.pad_begin < 0) return true;
  return axis.dilation == 1 ? axis.kernel < axis.stride
                            : axis.stride > 1 || axis.input < axis.dilation;
}

template <bool kTransposed>
absl::StatusOr<Description> DescribeAnyConvolution(const Problem& problem, const Target& target,
                                                   const memory::desc* packed) {
  Operand input = problem.input();
  Operand weights = problem.input(kWeightsInput);
  Operand output = SumsOf(problem);
  if (!weights.constant) return Unsupported("the weights are not a constant");
  if (input.layout != output.layout && input.dims[1] > kMostPlainInputChannels) {
    return Unsupported("a plain input may have at most ", kMostPlainInputChannels, " channels");
  }
  Window window = Window::Of(problem);
  PutLongAxisLast(window, {&input, &weights, &output});
  for (const WindowAxis& axis : window.axes) {
    if (std::max(axis.pad_begin, axis.pad_end) >= axis.span() || axis.pad_end < 0) {
      return Unsupported("some outputs lie wholly in the padding");
    }
  }

  // oneDNN wants [group, output, input, ...], with no group axis if there is one group.
  const int64_t groups = problem.params.Get<ConvGeometry>().group;
  Dims dims = weights.dims;
  dims[0] /= groups;
  if (groups > 1) dims.insert(dims.begin(), groups);
  Dims strides = DenseStrides(dims);
  if (kTransposed) {
    const int first = groups > 1 ? 1 : 0;
    std::swap(dims[first], dims[first + 1]);
    std::swap(strides[first], strides[first + 1]);
  }

  GemmTensors tensors{DescOf(input),
                      packed != nullptr ? *packed : AnyDesc(weights.type, dims),
                      {},
                      DescOf(output),
                      input.dims[1] / groups};
  if (problem.has_input(kBiasInput)) tensors.bias = DescOf(problem.input(kBiasInput));
  const dnnl::primitive_attr attr = AttributesFor(problem);
  Description description{
      (kTransposed ? DescribeDeconvolution : DescribeConvolution)(tensors, DimsOf(window), attr),
      StridedDesc(weights.type, dims, strides)};
  if (!description.primitive) return description;
  const absl::string_view implementation = description.primitive.impl_info_str();
  // These crash on a residual that is not aligned, as most pixels of five channels are not.
  if (absl::StrContains(implementation, "sse41")) {
    return Unsupported("oneDNN's SSE4.1 convolutions need aligned pixels");
  }
  // Only the depthwise kernels multiply bf16 numbers one at a time. See MustWiden.
  if (input.type == DataType::kBF16 && IsDepthwise(problem) &&
      !absl::StrContains(implementation, "_dw")) {
    return Unsupported("oneDNN has no depthwise kernel for it");
  }
  if (kTransposed && absl::StrContains(implementation, "brg") &&
      std::ranges::any_of(window.axes, MayLeaveGaps)) {
    return Unsupported("oneDNN may leave out the bias of outputs that no input reaches");
  }
  description.efficiency = ConvolutionEfficiency(problem, implementation, target);
  // Apart from the brgemm one, a deconvolution is oneDNN's reference wrapper under the name of the
  // backward convolution inside it. It adds the bias in a second pass, and the residual in a third.
  if (kTransposed && !absl::StrContains(implementation, "brg")) {
    if (attr.get_post_ops().len() > 0) {
      return Unsupported("oneDNN would add the residual on its reference implementation");
    }
    description.efficiency /= 2;
  }
  return description;
}

}  // namespace

absl::StatusOr<Description> DescribeConv(const Problem& problem, const Target& target,
                                         const memory::desc* packed) {
  return DescribeAnyConvolution<false>(problem, target, packed);
}

void AddConvolutionKernels(KernelList& kernels) {
  AddInBothPrecisions(DefineKernel<DescribeConv>(
                          op::kConv, {.channels_last = true, .blocked = true, .reads_plain = true}),
                      kernels);
  AddInBothPrecisions(DefineKernel<DescribeAnyConvolution<true>>(
                          op::kConvTranspose, {.channels_last = true, .blocked = true}),
                      kernels);
}

}  // namespace strop::onednn
