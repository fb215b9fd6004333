// Operators on quantized numbers.
//
// Importers write every quantized model with two of them around ordinary float operators (the QDQ
// form):
//
//   QuantizeLinear(x, scale, zero_point)     = saturate(round(x / scale) + zero_point)
//   DequantizeLinear(q, scale, zero_point?)  = (q - zero_point) * scale
//
// Unlike ONNX's they have no axis: scale and zero point broadcast against the data. The optimizer
// then turns those patterns into the integer operators, whose results are fixed to the bit by the
// functions in this file. Each float operation there is one IEEE float32 operation, rounded to
// nearest and never fused with the next; round() sends ties to even. Every kernel must give exactly
// that.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"
#include "schema/ops/convolution.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/pooling.h"

namespace strop {

inline constexpr TypeSet kByteTypes = {DataType::kU8, DataType::kI8};
inline constexpr TypeSet kQuantizedTypes = kByteTypes | TypeSet{DataType::kU16, DataType::kI16};

// The last step of every integer operator. An activation that clamps narrows `min` and `max`.
struct Saturation {
  DataType type = DataType::kI8;
  int32_t zero_point = 0;
  int32_t min = 0;
  int32_t max = 0;

  // The whole range of a type of at most 32 bits.
  static Saturation Of(DataType type, int32_t zero_point = 0);

  // clamp(round(scaled) + zero_point). NaN gives the zero point.
  int32_t Apply(float scaled) const {
    const double rounded = std::isnan(scaled) ? 0 : std::nearbyint(scaled);
    return static_cast<int32_t>(std::clamp<double>(rounded + zero_point, min, max));
  }
};

// As a list: type, zero point, min, max.
template <>
struct AttributeCodec<Saturation> {
  using Stored = Dims;
  static Dims Encode(const Saturation& member);
  static absl::Status Decode(const Dims& stored, Saturation& member);
};

template <>
struct AttributeCodec<std::array<int32_t, 2>> {
  using Stored = Dims;
  static Dims Encode(const std::array<int32_t, 2>& member) { return {member[0], member[1]}; }
  static absl::Status Decode(const Dims& stored, std::array<int32_t, 2>& member);
};

template <>
struct AttributeCodec<std::array<float, 2>> {
  using Stored = std::vector<float>;
  static Stored Encode(const std::array<float, 2>& member) { return {member[0], member[1]}; }
  static absl::Status Decode(const Stored& stored, std::array<float, 2>& member);
};

// QuantizedAdd(a, b) = Apply((a - za) * ma + (b - zb) * mb). A negative mb subtracts.
// QuantizedMul(a, b) = Apply(((a - za) * (b - zb)) * ma), the first product in integers.
// Both broadcast, and their inputs may differ in type.
struct QuantizedPair {
  std::array<int32_t, 2> zero_points{};
  std::array<float, 2> multipliers{};
  Saturation output;

  void Describe(Fields& fields) {
    fields.Require("zero_points", zero_points);
    fields.Require("multipliers", multipliers);
    fields.Require("output", output);
  }

  // Takes `a` with its zero point already subtracted.
  int32_t AddToCentred(float a, int32_t b) const {
    return output.Apply(a * multipliers[0] +
                        static_cast<float>(b - zero_points[1]) * multipliers[1]);
  }
  int32_t Add(int32_t a, int32_t b) const {
    return AddToCentred(static_cast<float>(a - zero_points[0]), b);
  }
  int32_t Multiply(int32_t a, int32_t b) const {
    const int64_t product = int64_t{a - zero_points[0]} * (b - zero_points[1]);
    return output.Apply(static_cast<float>(product) * multipliers[0]);
  }
};

// QuantizedConv, QuantizedConvTranspose and QuantizedMatMul have the shapes and geometry of their
// float forms, and the inputs x, weights, bias?, residual?, x's zero point?, the weights' zero
// point?. The weights take a byte each. x's zero point is one element, the weights' one or one per
// output channel, each in its tensor's type. Padding counts as x's zero point.
//
//   accumulator = sum of (x - zx) * (w - zw) + bias
//
// is exact: in int32, wrapping, for an x of one byte, and in int64 (as is the bias) for one of two.
inline constexpr int kInputZeroPointInput = 4;
inline constexpr int kWeightZeroPointInput = 5;

struct Requantization {
  // One, or one per output channel. With none the output is the accumulator, as int32.
  std::vector<float> multipliers;
  Saturation output;
  // With a residual, which has the output's shape, `sum` is the QuantizedAdd that takes it as `b`.
  // Its `a` is the output above if `rounds_before_sum`, and else the scaled accumulator itself.
  bool has_sum = false;
  QuantizedPair sum;
  bool rounds_before_sum = true;

  // The parameters that leave the accumulator as it is.
  static Requantization None() { return {.output = Saturation::Of(DataType::kI32)}; }

  void Describe(Fields& fields) {
    fields.Require("multipliers", multipliers);
    fields.Require("output", output);
    fields.AddIf(has_sum, "sum_zero_points", sum.zero_points);
    fields.AddIf(has_sum, "sum_multipliers", sum.multipliers);
    fields.AddIf(has_sum, "sum_output", sum.output);
    fields.Add("rounds_before_sum", rounds_before_sum);
  }

  float Scale(int64_t accumulator, int64_t channel) const {
    return static_cast<float>(accumulator) * multipliers[multipliers.size() == 1 ? 0 : channel];
  }
  int32_t Apply(int64_t accumulator, int64_t channel) const {
    return multipliers.empty() ? static_cast<int32_t>(accumulator)
                               : output.Apply(Scale(accumulator, channel));
  }
  int32_t Apply(int64_t accumulator, int64_t channel, int32_t residual) const {
    return rounds_before_sum ? sum.Add(Apply(accumulator, channel), residual)
                             : sum.AddToCentred(Scale(accumulator, channel), residual);
  }
};

struct QuantizedConvParams {
  ConvGeometry geometry;
  Requantization requantization;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(requantization);
  }
};

struct QuantizedConvTransposeParams {
  ConvGeometry geometry;
  TransposedOutput output;
  Requantization requantization;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(output);
    fields.Include(requantization);
  }
};

// QuantizedAveragePool, and QuantizedReduceMean and QuantizedReduceSum (whose divisor is 1), with
// the other parameters and inputs of their float forms. The total is exact; padding adds nothing.
struct QuantizedAverage {
  int32_t input_zero_point = 0;
  float multiplier = 1;
  Saturation output;

  void Describe(Fields& fields) {
    fields.Require("input_zero_point", input_zero_point);
    fields.Require("multiplier", multiplier);
    fields.Require("output", output);
  }

  // `total` is the sum of x - input_zero_point.
  int32_t Apply(int64_t total, int64_t divisor) const {
    return output.Apply(static_cast<float>(total) * multiplier /
                        static_cast<float>(std::max<int64_t>(divisor, 1)));
  }
};

struct QuantizedAveragePoolParams {
  AveragePoolParams pool;
  QuantizedAverage average;

  void Describe(Fields& fields) {
    fields.Include(pool);
    fields.Include(average);
  }
};

struct QuantizedReduceParams {
  ReduceParams reduce;
  QuantizedAverage average;

  void Describe(Fields& fields) {
    fields.Include(reduce);
    fields.Include(average);
  }
};

struct QuantizedSoftmaxParams {
  SoftmaxParams softmax;
  // The exponentials, as int32 weights, indexed by the distance of x below the largest x.
  Tensor table;
  float multiplier = 1;
  Saturation output;

  void Describe(Fields& fields) {
    fields.Include(softmax);
    fields.Require("table", table);
    fields.Require("multiplier", multiplier);
    fields.Require("output", output);
  }
};

// With the exact total of the weights along the axis, y = Apply(weight * (multiplier / total)).
inline int32_t SoftmaxOutput(int32_t weight, int64_t total, float multiplier,
                             const Saturation& output) {
  return output.Apply(static_cast<float>(weight) * (multiplier / static_cast<float>(total)));
}

// Lookup(x) = table[x], where x's bits count as unsigned. It stands for any chain of elementwise
// operators between a DequantizeLinear and a QuantizeLinear.
struct LookupParams {
  Tensor table;
  // The name of the chain's main operator, for people to read.
  std::string function;

  void Describe(Fields& fields) {
    fields.Require("table", table);
    fields.Require("function", function);
  }
};

inline int64_t TableSize(DataType input) { return int64_t{1} << (8 * SizeOf(input)); }

namespace op {
inline constexpr Op<> kQuantizeLinear("QuantizeLinear");
inline constexpr Op<> kDequantizeLinear("DequantizeLinear");
inline constexpr Op<LookupParams> kLookup("Lookup");
inline constexpr Op<QuantizedPair> kQuantizedAdd("QuantizedAdd");
inline constexpr Op<QuantizedPair> kQuantizedMul("QuantizedMul");
inline constexpr Op<QuantizedConvParams> kQuantizedConv("QuantizedConv");
inline constexpr Op<QuantizedConvTransposeParams> kQuantizedConvTranspose("QuantizedConvTranspose");
inline constexpr Op<Requantization> kQuantizedMatMul("QuantizedMatMul");
inline constexpr Op<QuantizedAveragePoolParams> kQuantizedAveragePool("QuantizedAveragePool");
inline constexpr Op<QuantizedReduceParams> kQuantizedReduceMean("QuantizedReduceMean");
inline constexpr Op<QuantizedReduceParams> kQuantizedReduceSum("QuantizedReduceSum");
inline constexpr Op<QuantizedSoftmaxParams> kQuantizedSoftmax("QuantizedSoftmax");
}  // namespace op

// The Saturation that an integer operator applies last: that of its fused residual add, if it has
// one. For any operator that has a float form.
const Saturation& FinalSaturation(const Params& params);
Params WithFinalSaturation(Params params, const Saturation& saturation);

}  // namespace strop
