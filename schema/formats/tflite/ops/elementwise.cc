// Arithmetic, comparisons, activations and casts.
#include "schema/ops/math/elementwise.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/block_weights.h"
#include "schema/formats/tflite/ops/integer_forms.h"
#include "schema/formats/tflite/tensors.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/movement/rearranging.h"

namespace strop::tflite {
namespace {

Converted Divide(Operator& op) {
  return op.Activate(op.Add(op::kDiv, op.inputs()), op.Options<wire::DivOptions>().activation());
}

// For arithmetic that has an integer form, and so takes its inputs as they are stored.
template <typename Table>
Convert RealOrInteger(OpId id) {
  return [id](Operator& op) -> Converted {
    const wire::Activation activation = op.Options<Table>().activation();
    if (Value* y = IntegerArithmetic(op, id, activation)) return y;
    return op.Activate(op.Add(id, {op.RealInput(0), op.RealInput(1)}), activation);
  };
}

// outer(inner(inputs)).
Convert Composed(OpId outer, OpId inner) {
  return [outer, inner](Operator& op) { return op.Add(outer, {op.Add(inner, op.inputs())}); };
}

Convert Clipped(double low, double high) {
  return [low, high](Operator& op) { return op.Clip(op.input(), low, high); };
}

Converted AddAll(Operator& op) {
  Value* sum = op.input();
  for (size_t i = 1; i < op.inputs().size(); ++i) sum = op.Add(op::kAdd, {sum, op.input(i)});
  return sum;
}

Converted Square(Operator& op) { return op.Add(op::kMul, {op.input(), op.input()}); }

Converted SquaredDifference(Operator& op) {
  Value* difference = op.Add(op::kSub, op.inputs());
  return op.Add(op::kMul, {difference, difference});
}

// TFLite clamps the distance, so the top bit is never shifted out.
Converted RightShift(Operator& op) {
  Value* distance = op.Clip(op.input(1), 0, static_cast<double>(SizeOf(op.type()) * CHAR_BIT - 1));
  return op.Add(op::kBitShift, {op.input(), distance},
                {.direction = BitShiftParams::Direction::kRight});
}

Converted LeakyRelu(Operator& op) {
  return op.Add(op::kLeakyRelu, op.inputs(),
                {.alpha = op.Options<wire::LeakyReluOptions>().alpha()});
}

Converted Gelu(Operator& op) {
  const bool approximate = op.Options<wire::GeluOptions>().approximate();
  return op.Add(op::kGelu, op.inputs(),
                {.approximate = approximate ? GeluParams::Approximation::kTanh
                                            : GeluParams::Approximation::kNone});
}

Converted CastToOutputType(Operator& op) {
  const bool to_complex = IsComplex(op.StoredOutput(0).type());
  Value* x = op.IsComplexInput() && !to_complex ? op.ComplexPart(op.input(), 0) : op.input();
  const DataType to = op.output_type();
  // Casts between integers wrap round; casts from a float saturate.
  x = IsFloat(x->type.element) && IsInteger(to) ? op.Add(op::kCast, {x}, {.to = to, .clamp = true})
                                                : op.Cast(x, to);
  if (!to_complex || op.IsComplexInput()) return x;
  return op.Complex(x, op.Add(op::kExpand, {op.Scalar(to, 0), op.Sizes(x)}));
}

// Returns floats, which RunConverter quantizes as it does any float result. Only this operator
// takes an input that is quantized to 32 bits.
Converted Quantize(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  return IsFloat(op.type()) ? op.input() : op.scaling(0)->Dequantize(op, op.input());
}

Converted Dequantize(Operator& op) {
  if (BlockSchemeOf(op.StoredInput(0)) != nullptr) return DequantizeBlocks(op, 0, nullptr);
  if (!IsFloat(op.type())) return Invalid("its input is ", NameOf(op.type()), " with no scale");
  return op.Cast(op.input(), DataType::kF32);
}

// Sparse constants are dense by the time that any operator sees them.
Converted Densify(Operator& op) { return op.input(); }

// Unlike SELECT_V2, it lays a vector of conditions along the first axis.
Converted SelectRows(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t condition_rank, op.Rank(0));
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank(1));
  Value* condition = condition_rank == 1 ? op.Unsqueeze(op.input(), Steps(1, rank)) : op.input();
  return op.Add(op::kWhere, {condition, op.input(1), op.input(2)});
}

// Rounds to one of 2^bits levels between two bounds, which are first moved so that 0 is a level.
Converted FakeQuant(Operator& op) {
  constexpr int kMostBits = 16;
  const auto& options = op.Options<wire::FakeQuantOptions>();
  if (options.narrow_range()) return Unsupported("narrow_range is not supported");
  if (options.bits() < 1 || options.bits() > kMostBits) {
    return Invalid("num_bits is ", options.bits(), ", not in 1..", kMostBits);
  }
  const auto steps = static_cast<float>((1 << options.bits()) - 1);
  const float step = (options.high() - options.low()) / steps;
  if (!std::isnormal(step) || step < 0) {
    return Invalid(options.low(), " to ", options.high(), " is not a range");
  }
  const float zero = std::round(std::clamp(-options.low() / step, 0.0F, steps));
  const float low = -zero * step;
  const auto apply = [&](OpId id, Value* x, float number) {
    return op.Add(id, {x, op.Scalar(op.type(), number)});
  };
  Value* above_low = apply(op::kSub, op.Clip(op.input(), low, (steps - zero) * step), low);
  // Ties round up. Adding exactly 0.5 would round the float just below 0.5 up too.
  const float half = std::nextafter(0.5F, 0.0F);
  Value* level = op.Add(op::kFloor, {apply(op::kAdd, apply(op::kMul, above_low, 1 / step), half)});
  return apply(op::kAdd, apply(op::kMul, level, step), low);
}

}  // namespace

Converters ElementwiseConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {ABS, 1, As(op::kAbs)},
      {ADD, 2, RealOrInteger<wire::AddOptions>(op::kAdd), kStored},
      {ADD_N, InputCount::Many(), AddAll},
      {ATAN2, 2, As(op::kAtan2)},
      {BITWISE_XOR, 2, As(op::kBitwiseXor), kStored},
      {CAST, 1, CastToOutputType, kComplex},
      {CEIL, 1, As(op::kCeil)},
      {COS, 1, As(op::kCos)},
      {DENSIFY, 1, Densify, kStored},
      {.code = DEQUANTIZE, .inputs = 1, .convert = Dequantize, .blockwise_input = 0},
      {DIV, 2, Divide},
      {ELU, 1, As(op::kElu)},
      {EQUAL, 2, As(op::kEqual)},
      {EXP, 1, As(op::kExp)},
      {FAKE_QUANT, 1, FakeQuant},
      {FLOOR, 1, As(op::kFloor)},
      {FLOOR_DIV, 2, As(op::kFloorDiv)},
      {FLOOR_MOD, 2, As(op::kMod)},
      {GELU, 1, Gelu},
      {GREATER, 2, As(op::kGreater)},
      {GREATER_EQUAL, 2, As(op::kGreaterOrEqual)},
      {HARD_SWISH, 1, As(op::kHardSwish)},
      {LEAKY_RELU, 1, LeakyRelu},
      {LESS, 2, As(op::kLess)},
      {LESS_EQUAL, 2, As(op::kLessOrEqual)},
      {LOG, 1, As(op::kLog)},
      {LOGICAL_AND, 2, As(op::kAnd)},
      {LOGICAL_NOT, 1, As(op::kNot)},
      {LOGICAL_OR, 2, As(op::kOr)},
      {LOGISTIC, 1, As(op::kSigmoid)},
      {MAXIMUM, 2, As(op::kMax), kOutputScale},
      {MINIMUM, 2, As(op::kMin), kOutputScale},
      {MUL, 2, RealOrInteger<wire::MulOptions>(op::kMul), kStored},
      {NEG, 1, As(op::kNeg)},
      {NOT_EQUAL, 2, Composed(op::kNot, op::kEqual)},
      {POW, 2, As(op::kPow)},
      {PRELU, 2, As(op::kPRelu)},
      {QUANTIZE, 1, Quantize},
      {RELU, 1, As(op::kRelu)},
      {RELU6, 1, Clipped(0, 6)},
      {RELU_0_TO_1, 1, Clipped(0, 1)},
      {RELU_N1_TO_1, 1, Clipped(-1, 1)},
      {RIGHT_SHIFT, 2, RightShift, kStored},
      {ROUND, 1, As(op::kRound)},
      {RSQRT, 1, Composed(op::kReciprocal, op::kSqrt)},
      {SELECT, 3, SelectRows, kAnyNumbers},
      {SELECT_V2, 3, As(op::kWhere), kAnyNumbers},
      {SIGN, 1, As(op::kSign)},
      {SIN, 1, As(op::kSin)},
      {SQRT, 1, As(op::kSqrt)},
      {SQUARE, 1, Square},
      {SQUARED_DIFFERENCE, 2, SquaredDifference},
      {STABLEHLO_ADD, 2, As(op::kAdd)},
      {STABLEHLO_MAXIMUM, 2, As(op::kMax), kOutputScale},
      {STABLEHLO_MINIMUM, 2, As(op::kMin), kOutputScale},
      {STABLEHLO_MULTIPLY, 2, As(op::kMul)},
      {SUB, 2, RealOrInteger<wire::SubOptions>(op::kSub), kStored},
      {TANH, 1, As(op::kTanh)},
  };
}

}  // namespace strop::tflite
