// Convolutions, forward and transposed.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/formats/tflite/ops/integer_forms.h"
#include "schema/formats/tflite/ops/window.h"
#include "schema/graph/inference.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/dynamic.h"
#include "schema/ops/window.h"

namespace strop::tflite {
namespace {

template <typename Table>
WindowOptions ConvWindow(const Table& options) {
  return {.padding = options.padding(),
          .strides = {options.stride_h(), options.stride_w()},
          .dilations = {options.dilation_h(), options.dilation_w()},
          .activation = options.activation()};
}

WindowOptions Conv3dWindow(const Operator& op) {
  const auto& options = op.Options<wire::Conv3dOptions>();
  WindowOptions window = ConvWindow(options);
  window.strides.insert(window.strides.begin(), options.stride_d());
  window.dilations.insert(window.dilations.begin(), options.dilation_d());
  return window;
}

// Each image has its own scale. TFLite gives it a zero point too, unless this is a CONV_2D with one
// group and one scale for all weights.
Converted ConvolveHybrid(Operator& op, const WindowOptions& window, ConvGeometry geometry,
                         DimSpan weight_order) {
  const int64_t rank = window.tensor_rank();
  if (std::ranges::min(window.strides) < 1) return Invalid("a stride is below 1");
  STROP_ASSIGN_OR_RETURN(HybridWeights weights, HybridWeights::Of(op, 1, weight_order[0] - rank));
  weights.stored = op.Transpose(weights.stored, weight_order);
  const bool asymmetric = weight_order[0] != 0 || geometry.group != 1 ||
                          std::ranges::min(weights.scales) != std::ranges::max(weights.scales);
  return window.Finish(
      op, op.Add(op::kDynamicQuantizedConv,
                 {op.ChannelsFirst(op.input(), rank), weights.stored, op.AsVector(op.input(2)),
                  nullptr, weights.Scales(op)},
                 {std::move(geometry), {.per_item = true, .symmetric = !asymmetric}}));
}

// Inputs: x, weights, bias. `weight_order` leads to [outputs, inputs, window...].
Converted Convolve(Operator& op, const WindowOptions& window, DimSpan weight_order,
                   int64_t groups) {
  ConvGeometry geometry{.group = groups};
  STROP_ASSIGN_OR_RETURN(geometry.window, window.ToParams());
  if (IsHybrid(op, 0, 1)) return ConvolveHybrid(op, window, std::move(geometry), weight_order);
  if (Value* y = IntegerConv(op, geometry, weight_order, window.activation)) return y;
  Value* x = op.ChannelsFirst(op.RealInput(), window.tensor_rank());
  Value* weights = op.ReorderWeights(op.RealInput(1), weight_order);
  Value* bias = RealBias(op, op.input(2), op.scaling(0), op.scaling(1));
  return window.Finish(op, op.Add(op::kConv, {x, weights, bias}, {.geometry = geometry}));
}

// The size of an input's last axis. If that is dynamic, the file's suggested size settles the group
// count, and Conv refuses any other size.
int64_t Channels(const Operator& op, size_t input) {
  const Dims stored = op.StoredDims(input);
  return FixedSize(*op.input(input), -1).value_or(stored.empty() ? 1 : stored.back());
}

Converted Conv2d(Operator& op) {
  const int64_t groups = Channels(op, 0) / std::max<int64_t>(Channels(op, 1), 1);
  return Convolve(op, ConvWindow(op.Options<wire::ConvOptions>()), {0, 3, 1, 2},
                  std::max<int64_t>(groups, 1));
}

// Files often have a wrong depth multiplier, so it counts only if the input's channels are dynamic.
Converted DepthwiseConv2d(Operator& op) {
  const auto& options = op.Options<wire::DepthwiseOptions>();
  const int64_t groups =
      FixedSize(*op.input(), -1).value_or(Channels(op, 1) / std::max(options.multiplier(), 1));
  return Convolve(op, ConvWindow(options), {3, 0, 1, 2}, groups);
}

Converted Conv3d(Operator& op) { return Convolve(op, Conv3dWindow(op), {4, 3, 0, 1, 2}, 1); }

// The spatial entries of a transposed convolution's output shape, as far as they are known.
Shape WantedSizes(const Value& output_shape, int64_t rank) {
  const Shape all = KnownElements(output_shape).value_or(Shape());
  if (std::ssize(all) != rank) return Shape(rank - 2, Dim::Unknown());
  return {all.begin() + 1, all.end() - 1};
}

// The output shape must be one that the forward convolution takes back to the shape of `x`.
absl::Status CheckWantedSizes(const Shape& wanted, const WindowOptions& window, const Value& x,
                              const Value& weights) {
  if (x.rank() != window.tensor_rank() || weights.rank() != x.rank()) return absl::OkStatus();
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Dim reach = ((*weights.type.shape)[2 + i] - 1) * window.dilations[i];
    const Dim starts = window.padding == wire::Padding::Same ? wanted[i] : wanted[i] - reach;
    if (Differ(CeilDivide(starts, Dim(window.strides[i])), (*x.type.shape)[2 + i])) {
      return Invalid("an output size of ", wanted[i].ToString(), " does not suit an input size of ",
                     (*x.type.shape)[2 + i].ToString());
    }
  }
  return absl::OkStatus();
}

bool IsStrideTimesInput(const Shape& wanted, const WindowOptions& window, const Value& x) {
  if (x.rank() != window.tensor_rank()) return false;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] != (*x.type.shape)[2 + i] * window.strides[i]) return false;
  }
  return true;
}

// Quantizes each image to int8 by its own range, and dequantizes it. An image of zeros gets the
// scale 0, and QuantizeLinear turns its 0 / 0 into the zero point.
Value* RoundedByImage(Operator& op, Value* x, int64_t rank) {
  const auto end = [&](OpId reduce, OpId with_zero) {
    return op.Add(with_zero,
                  {op.Add(reduce, {x, op.Ints(Steps(1, rank))}), op.Scalar(DataType::kF32, 0)});
  };
  Value* low = end(op::kReduceMin, op::kMin);
  Value* scale = op.Add(op::kDiv, {op.Add(op::kSub, {end(op::kReduceMax, op::kMax), low}),
                                   op.Scalar(DataType::kF32, UINT8_MAX)});
  Value* zero_point = op.Add(op::kQuantizeLinear,
                             {op.Add(op::kNeg, {low}), scale, op.Scalar(DataType::kI8, INT8_MIN)});
  return op.Add(op::kDequantizeLinear,
                {op.Add(op::kQuantizeLinear, {x, scale, zero_point}), scale, zero_point});
}

// Inputs: output shape, weights, x, bias. `weight_order` leads to [inputs, outputs, window...]. The
// full result is cropped by the forward convolution's padding, with any odd element at the end.
Converted ConvolveTransposed(Operator& op, const WindowOptions& window, DimSpan weight_order) {
  const int64_t rank = window.tensor_rank();
  ConvTransposeParams params;
  STROP_ASSIGN_OR_RETURN(params.geometry.window, window.ToParams());
  if (std::ranges::min(window.strides) < 1) return Invalid("a stride is below 1");
  Value* x = op.ChannelsFirst(op.RealInput(2), rank);
  if (IsHybrid(op, 2, 1)) x = RoundedByImage(op, x, rank);
  Value* weights = op.Transpose(op.RealInput(1), weight_order);
  const std::vector<Value*> inputs = {x, weights,
                                      RealBias(op, op.input(3), op.scaling(2), op.scaling(1))};
  const Shape wanted = WantedSizes(*op.input(0), rank);
  STROP_RETURN_IF_ERROR(CheckWantedSizes(wanted, window, *x, *weights));

  const bool is_multiple = IsStrideTimesInput(wanted, window, *x);
  if (const std::optional<Dims> fixed = ToDims(wanted); fixed || is_multiple) {
    params.geometry.window.auto_pad = WindowParams::AutoPad::kSameUpper;
    if (!is_multiple) params.output.output_shape = *fixed;
    return window.Finish(op, op.Add(op::kConvTranspose, inputs, params));
  }

  // The output shape is dynamic: compute the largest possible result, and crop it at run time.
  Dims spare = window.strides;
  for (int64_t& size : spare) --size;
  params.geometry.window.auto_pad = WindowParams::AutoPad::kExplicit;
  params.output.output_padding = spare;
  Value* full = op.Add(op::kConvTranspose, inputs, params);
  Value* sizes = op.Pick(op.AsList(op.input(0)), Steps(1, rank - 1));
  Value* uncut = op.Calculate(op::kSub, {op.Sizes(full, 2), op.Ints(spare)});
  Value* excess = op.Calculate(op::kMax, {op.Calculate(op::kSub, {uncut, sizes}), op.Ints({0})});
  Value* starts = op.Calculate(op::kDiv, {excess, op.Ints({2})});
  Value* ends = op.Calculate(op::kAdd, {starts, sizes});
  return window.Finish(op, op.Add(op::kSlice, {full, starts, ends, op.Ints(Steps(2, rank))}));
}

Converted TransposeConv(Operator& op) {
  const auto& options = op.Options<wire::TransposeConvOptions>();
  return ConvolveTransposed(op,
                            {.padding = options.padding(),
                             .strides = {options.stride_h(), options.stride_w()},
                             .activation = options.activation()},
                            {3, 0, 1, 2});
}

Converted Conv3dTranspose(Operator& op) {
  return ConvolveTransposed(op, Conv3dWindow(op), {4, 3, 0, 1, 2});
}

}  // namespace

Converters ConvolutionConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {CONV_2D, {2, 3}, Conv2d, kStored},
      {CONV_3D, {2, 3}, Conv3d, kStored},
      {CONV_3D_TRANSPOSE, {3, 4}, Conv3dTranspose, kStored},
      {DEPTHWISE_CONV_2D, {2, 3}, DepthwiseConv2d, kStored},
      {TRANSPOSE_CONV, {3, 4}, TransposeConv, kStored},
  };
}

}  // namespace strop::tflite
