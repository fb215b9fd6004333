#include "schema/formats/tflite/ops/quant_spec.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "schema/formats/common/flex_map.h"
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/reductions.h"

namespace strop::tflite {
namespace {

// Two-bit weights that are centred on zero, and an input that each run rounds to four bits.
constexpr absl::string_view kCentredTwoBitSpec = "cint2_fp32_int4_e8m0_drq";
constexpr int64_t kSpecBlockSize = 32;
constexpr float kLargestInt4 = 7;
constexpr float kLowestInt4 = -8;

// Each block of x has its own step: the least power of two at which its largest magnitude is at
// most 7 + `dilation` steps.
Value* RoundedToInt4Blocks(Operator& op, Value* x, float dilation) {
  using enum DataType;
  Value* blocks = op.Reshape(x, op.Ints({-1, kSpecBlockSize}));
  Value* largest = op.Add(op::kReduceMax, {op.Add(op::kAbs, {blocks}), op.Ints({1})});
  // LiteRT rounds the quotient and its logarithm to float32, which decides the step near a power
  // of two. Computed in float64 first, both round the same way on every back end.
  const auto quotient = [&](Value* wide, double divisor) {
    return op.Cast(op.Add(op::kDiv, {wide, op.Scalar(kF64, divisor)}), kF32);
  };
  Value* least_step = quotient(op.Cast(largest, kF64), kLargestInt4 + dilation);
  Value* log2 = quotient(op.Add(op::kLog, {op.Cast(least_step, kF64)}), std::numbers::ln2);
  // A block of zeros needs a step too.
  Value* exponent = op.Add(
      op::kMax,
      {op.Add(op::kCeil, {log2}), op.Scalar(kF32, std::numeric_limits<float>::min_exponent - 1)});
  Value* step = op.Cast(op.Add(op::kPow, {op.Scalar(kF64, 2), op.Cast(exponent, kF64)}), kF32);
  Value* levels =
      op.Clip(op.Add(op::kRound, {op.Add(op::kDiv, {blocks, step})}), kLowestInt4, kLargestInt4);
  return op.Reshape(op.Add(op::kMul, {levels, step}), op.Sizes(x));
}

// scale * (w + 1/2) = scale / 2 * (2w + 1), which keeps the weights integers.
absl::StatusOr<Value*> CentredWeights(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const HybridWeights weights, HybridWeights::Of(op, 1, -2));
  Value* doubled = op.Add(op::kAdd, {weights.stored, weights.stored});
  Scaling halved = *op.scaling(1);
  for (float& scale : halved.scales) scale /= 2;
  return halved.Dequantize(op, op.Add(op::kAdd, {doubled, op.Scalar(DataType::kI8, 1)}));
}

}  // namespace

absl::StatusOr<Value*> DenseBySpec(Operator& op, absl::string_view spec, Value* bias) {
  const FlexValue stored_name = FlexElement(spec, "spec", 0);
  const char* const* name = std::get_if<const char*>(&stored_name);
  if (name == nullptr) return Invalid("its quant_spec names no spec");
  if (*name != kCentredTwoBitSpec) {
    return Unsupported("the quant_spec ", Quoted(*name), " is not supported");
  }
  const FlexValue stored_dilation = PreferReal(FlexElement(spec, "act_dilation", 0));
  const double* dilation = std::get_if<double>(&stored_dilation);
  if (dilation == nullptr || std::isnan(*dilation) || *dilation < 0 ||
      *dilation > std::numeric_limits<float>::max()) {
    return Invalid("its quant_spec needs an act_dilation that is finite and not negative");
  }
  if (op.type() != DataType::kF32 || op.StoredInput(1).type() != wire::ElementType::INT2) {
    return Invalid("its quant_spec needs a float32 input and int2 weights");
  }
  const std::optional<int64_t> row = FixedSize(*op.input(1), 1);
  if (op.input(1)->rank() != 2 || !row || *row % kSpecBlockSize != 0) {
    return Invalid("its quant_spec needs rows of whole blocks of ", kSpecBlockSize,
                   ", and the weights are ", ToString(op.input(1)->type));
  }
  STROP_ASSIGN_OR_RETURN(Value * weights, CentredWeights(op));
  Value* x = RoundedToInt4Blocks(op, op.input(), static_cast<float>(*dilation));
  return RealDense(op, x, weights, bias);
}

}  // namespace strop::tflite
