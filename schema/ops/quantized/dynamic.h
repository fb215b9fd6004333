// Dynamic quantization: operators that take floats, quantize them to bytes by their own range on
// every run, and multiply those by byte weights.
//
//   DynamicQuantizeLinear(x) -> uint8 numbers, their scale, their zero point       (as in ONNX)
//   DynamicQuantizedMatMul, DynamicQuantizedConv(x, weights, bias?, residual?, scales,
//   zero_points?) DynamicQuantizedLSTM(LSTM's eight inputs, W's scales, W's zero points?, R's
//   scales, R's ...?)
//
// The weights have one scale and zero point, or one for each output channel. With the exact sum
//
//   sum = the sum of (q - input zero point) * (w - weight zero point), in int32, wrapping
//   y = activation(float(sum) * (input scale * weight scale) + bias + residual)
//
// A NaN or an infinity among the elements that share a range makes all their results NaN.
#pragma once

#include "schema/ops/convolution.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/recurrent.h"
#include "schema/ops/registry.h"

namespace strop {

inline constexpr int kWeightScaleInput = 4;

// The range of some numbers and 0. A NaN makes both ends NaN.
struct FloatBounds {
  float low = 0;
  float high = 0;

  void Include(float x) {
    if (x < low || std::isnan(x)) low = x;
    if (x > high || std::isnan(x)) high = x;
  }
};

// Maps a range of floats onto uint8.
struct RangeQuantization {
  float scale = 1;
  int32_t zero_point = 0;

  // The range is as in FloatBounds. A symmetric one uses 1..255, with 0 in the middle.
  static RangeQuantization Of(float low, float high, bool symmetric);
  static RangeQuantization Of(absl::Span<const float> numbers, bool symmetric);

  // The number's byte, less the zero point.
  int32_t Centred(float x) const {
    return Saturation{DataType::kU8, zero_point, 0, UINT8_MAX}.Apply(x / scale) - zero_point;
  }
};

// How the input's range is found. The default is ONNX's.
struct InputRanges {
  // Whether each row of a MatMul, or each image of a Conv, has a range of its own, as in TFLite.
  bool per_item = false;
  bool symmetric = false;

  void Describe(Fields& fields) {
    fields.Add("range_per_item", per_item);
    fields.Add("symmetric_range", symmetric);
  }

  // How many ranges input 0 has. Each covers an equal share of its elements, in order.
  static int64_t CountIn(const Problem& problem);
};

struct DynamicMatMulParams {
  InputRanges ranges;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Include(ranges);
    fields.Include(activation);
  }
};

struct DynamicConvParams {
  ConvGeometry geometry;
  InputRanges ranges;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(ranges);
    fields.Include(activation);
  }
};

// Each row of X and of the hidden state has a range of its own, so that no sequence's result
// depends on the rest of the batch. Scales and zero points are [directions, 4 * hidden].
struct DynamicLstmParams {
  enum Input : uint8_t { kScalesOfW = 8, kZeroPointsOfW, kScalesOfR, kZeroPointsOfR };

  LstmParams cell;
  bool symmetric = false;

  void Describe(Fields& fields) {
    fields.Include(cell);
    fields.Add("symmetric_range", symmetric);
  }

  // The input that has the scales of W or R. The next one has the zero points.
  static int ScalesOf(Recurrence::Input weights) {
    return weights == Recurrence::kW ? kScalesOfW : kScalesOfR;
  }
};

namespace op {
inline constexpr Op<> kDynamicQuantizeLinear("DynamicQuantizeLinear");
inline constexpr Op<DynamicMatMulParams> kDynamicQuantizedMatMul("DynamicQuantizedMatMul");
inline constexpr Op<DynamicConvParams> kDynamicQuantizedConv("DynamicQuantizedConv");
inline constexpr Op<DynamicLstmParams> kDynamicQuantizedLSTM("DynamicQuantizedLSTM");
}  // namespace op

inline bool IsDynamicConvOrMatMul(const OpDef& op) {
  return op.id == op::kDynamicQuantizedMatMul || op.id == op::kDynamicQuantizedConv;
}

// Must come after the float operators, whose shape rules and traits these copy.
void DefineDynamicOps(OpList& ops);

}  // namespace strop
