// MediaPipe's custom operators. Their options are a C struct of int32s, whatever format the file
// claims for them.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/window.h"
#include "schema/ops/ops.h"
#include "schema/ops/window.h"

namespace strop::tflite {
namespace {

// The fields that Strop reads. A transposed convolution has only the first three.
struct RawWindow {
  // 1 is SAME and 2 is VALID.
  int32_t padding;
  int32_t stride_w;
  int32_t stride_h;
  int32_t window_w;
  int32_t window_h;
  int32_t activation;
};

constexpr size_t kRawConvolutionBytes = offsetof(RawWindow, window_w);

absl::StatusOr<WindowOptions> ReadRawWindow(const Operator& op, size_t size) {
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  if (options.size() < size) {
    return Invalid("its options have ", options.size(), " bytes, and need ", size);
  }
  RawWindow raw{};
  std::memcpy(&raw, options.data(), size);
  // Anything out of range stays so, to be refused where it is used.
  const auto narrowed = [](int64_t number) { return std::clamp<int64_t>(number, -1, INT8_MAX); };
  return WindowOptions{
      .padding = static_cast<wire::Padding>(narrowed(int64_t{raw.padding} - 1)),
      .strides = {raw.stride_h, raw.stride_w},
      .kernel = size > kRawConvolutionBytes ? Dims{raw.window_h, raw.window_w} : Dims{},
      .activation = static_cast<wire::Activation>(narrowed(raw.activation))};
}

// SAME crops max(0, window - 1 - (size - 1) % stride) from the full result, with any odd element at
// the end. So the output is not always stride times the input.
Converted ConvolutionTransposeBias(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const WindowOptions window, ReadRawWindow(op, kRawConvolutionBytes));
  ConvTransposeParams params;
  STROP_ASSIGN_OR_RETURN(params.geometry.window, window.ToParams());
  if (std::ranges::min(window.strides) < 1) return Invalid("a stride is below 1");
  params.geometry.window.auto_pad = WindowParams::AutoPad::kExplicit;
  Value* x = op.ChannelsFirst(op.input());
  Value* weights = op.Transpose(op.input(1), {3, 0, 1, 2});
  const std::vector<Value*> inputs = {x, weights, op.AsVector(op.input(2))};
  if (window.padding == wire::Padding::Valid) {
    return window.Finish(op, op.Add(op::kConvTranspose, inputs, params));
  }

  const auto last_index = [&](Value* value) {
    return op.Calculate(op::kSub, {op.Sizes(value, 2), op.Ints({1})});
  };
  Value* last = last_index(x);
  Value* strides = op.Ints(window.strides);
  Value* whole = op.Calculate(op::kMul, {op.Calculate(op::kDiv, {last, strides}), strides});
  Value* rest = op.Calculate(op::kSub, {last, whole});
  Value* cut =
      op.Calculate(op::kMax, {op.Calculate(op::kSub, {last_index(weights), rest}), op.Ints({0})});
  Value* before = op.Calculate(op::kDiv, {cut, op.Ints({2})});
  Value* after = op.Calculate(op::kSub, {cut, before});
  if (const auto head = FixedContents(*before), tail = FixedContents(*after); head && tail) {
    params.geometry.window.pads = Chain({*head, *tail});
    return window.Finish(op, op.Add(op::kConvTranspose, inputs, params));
  }
  Value* full = op.Add(op::kConvTranspose, inputs, params);
  Value* ends = op.Calculate(op::kSub, {op.Sizes(full, 2), after});
  return window.Finish(op, op.Add(op::kSlice, {full, before, ends, op.Ints({2, 3})}));
}

Converted MaxPoolingWithArgmax(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const WindowOptions window, ReadRawWindow(op, sizeof(RawWindow)));
  STROP_ASSIGN_OR_RETURN(const WindowParams params, window.ToParams());
  const std::vector<Value*> pooled = op.AddWithOutputs(
      2, op::kMaxPoolWithPlaces, {op.ChannelsFirst(op.input())}, {.window = params});
  STROP_ASSIGN_OR_RETURN(Value * maxima, window.Finish(op, pooled[0]));
  return std::vector{maxima, op.ChannelsLast(pooled[1])};
}

Converted MaxUnpooling(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const WindowOptions window, ReadRawWindow(op, sizeof(RawWindow)));
  return op.ChannelsLast(op.Add(op::kMaxUnpoolToPlaces,
                                {op.ChannelsFirst(op.input()), op.ChannelsFirst(op.input(1))},
                                {.kernel_shape = window.kernel, .strides = window.strides}));
}

}  // namespace

Converters MediaPipeConverters() {
  using enum wire::Builtin;
  return {
      {CUSTOM, 3, ConvolutionTransposeBias, Takes::kReals, "Convolution2DTransposeBias"},
      {CUSTOM, 1, MaxPoolingWithArgmax, Takes::kReals, "MaxPoolingWithArgmax2D"},
      {CUSTOM, 2, MaxUnpooling, Takes::kReals, "MaxUnpooling2D"},
  };
}

}  // namespace strop::tflite
