// Arithmetic, comparisons, activations and casts.
#include <algorithm>
#include <climits>
#include <cmath>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/tensors.h"

namespace strop::tflite {
namespace {

template <typename Table>
Convert Activated(absl::string_view op_name) {
  return [op_name](Operator& op) {
    return op.Activate(op.Add(op_name, op.inputs()), op.Options<Table>().activation());
  };
}

// outer(inner(inputs)).
Convert Composed(absl::string_view outer, absl::string_view inner) {
  return [outer, inner](Operator& op) { return op.Add(outer, {op.Add(inner, op.inputs())}); };
}

Convert Clipped(double low, double high) {
  return [low, high](Operator& op) { return op.Clip(op.input(), low, high); };
}

Converted AddAll(Operator& op) {
  Value* sum = op.input();
  for (size_t i = 1; i < op.inputs().size(); ++i) sum = op.Add("Add", {sum, op.input(i)});
  return sum;
}

Converted Square(Operator& op) { return op.Add("Mul", {op.input(), op.input()}); }

Converted SquaredDifference(Operator& op) {
  Value* difference = op.Add("Sub", op.inputs());
  return op.Add("Mul", {difference, difference});
}

// TFLite clamps the distance, so the top bit is never shifted out.
Converted RightShift(Operator& op) {
  Value* distance = op.Clip(op.input(1), 0, static_cast<double>(SizeOf(op.type()) * CHAR_BIT - 1));
  return op.Add("BitShift", {op.input(), distance}, {{"direction", "RIGHT"}});
}

Converted LeakyRelu(Operator& op) {
  return op.Add("LeakyRelu", op.inputs(),
                {{"alpha", op.Options<wire::LeakyReluOptions>().alpha()}});
}

Converted Gelu(Operator& op) {
  const bool approximate = op.Options<wire::GeluOptions>().approximate();
  return op.Add("Gelu", op.inputs(), {{"approximate", approximate ? "tanh" : "none"}});
}

Converted CastToOutputType(Operator& op) {
  const bool to_complex = IsComplex(op.StoredOutput(0).type());
  Value* x = op.IsComplexInput() && !to_complex ? op.ComplexPart(op.input(), 0) : op.input();
  const DataType to = op.output_type();
  // Integers wrap round, and floats do not.
  x = IsFloat(x->type.element) && IsInteger(to)
          ? op.Add("Cast", {x}, {{"clamp", 1}, {"to", static_cast<int64_t>(to)}})
          : op.Cast(x, to);
  if (!to_complex || op.IsComplexInput()) return x;
  return op.Complex(x, op.Add("Expand", {op.Scalar(to, 0), op.Sizes(x)}));
}

// Quantizing is what happens to any float result. Only here may an input be quantized to 32 bits.
Converted Quantize(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  return IsFloat(op.type()) ? op.input() : op.scaling(0)->Dequantize(op, op.input());
}

Converted Dequantize(Operator& op) {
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
  return op.Add("Where", {condition, op.input(1), op.input(2)});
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
  const auto apply = [&](absl::string_view op_name, Value* x, float number) {
    return op.Add(op_name, {x, op.Scalar(op.type(), number)});
  };
  Value* above_low = apply("Sub", op.Clip(op.input(), low, (steps - zero) * step), low);
  // Ties go up. Adding a whole half would carry the float just below 0.5 up too.
  const float half = std::nextafter(0.5F, 0.0F);
  Value* level = op.Add("Floor", {apply("Add", apply("Mul", above_low, 1 / step), half)});
  return apply("Add", apply("Mul", level, step), low);
}

}  // namespace

Converters ElementwiseConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {ABS, 1, As("Abs")},
      {ADD, 2, Activated<wire::AddOptions>("Add")},
      {ADD_N, InputCount::Many(), AddAll},
      {ATAN2, 2, As("Atan2")},
      {BITWISE_XOR, 2, As("BitwiseXor"), kStored},
      {CAST, 1, CastToOutputType, kComplex},
      {CEIL, 1, As("Ceil")},
      {COS, 1, As("Cos")},
      {DENSIFY, 1, Densify, kStored},
      {DEQUANTIZE, 1, Dequantize},
      {DIV, 2, Activated<wire::DivOptions>("Div")},
      {ELU, 1, As("Elu")},
      {EQUAL, 2, As("Equal")},
      {EXP, 1, As("Exp")},
      {FAKE_QUANT, 1, FakeQuant},
      {FLOOR, 1, As("Floor")},
      {FLOOR_DIV, 2, As("FloorDiv")},
      {FLOOR_MOD, 2, As("Mod")},
      {GELU, 1, Gelu},
      {GREATER, 2, As("Greater")},
      {GREATER_EQUAL, 2, As("GreaterOrEqual")},
      {HARD_SWISH, 1, As("HardSwish")},
      {LEAKY_RELU, 1, LeakyRelu},
      {LESS, 2, As("Less")},
      {LESS_EQUAL, 2, As("LessOrEqual")},
      {LOG, 1, As("Log")},
      {LOGICAL_AND, 2, As("And")},
      {LOGICAL_NOT, 1, As("Not")},
      {LOGICAL_OR, 2, As("Or")},
      {LOGISTIC, 1, As("Sigmoid")},
      {MAXIMUM, 2, As("Max"), kOutputScale},
      {MINIMUM, 2, As("Min"), kOutputScale},
      {MUL, 2, Activated<wire::MulOptions>("Mul")},
      {NEG, 1, As("Neg")},
      {NOT_EQUAL, 2, Composed("Not", "Equal")},
      {POW, 2, As("Pow")},
      {PRELU, 2, As("PRelu")},
      {QUANTIZE, 1, Quantize},
      {RELU, 1, As("Relu")},
      {RELU6, 1, Clipped(0, 6)},
      {RELU_0_TO_1, 1, Clipped(0, 1)},
      {RELU_N1_TO_1, 1, Clipped(-1, 1)},
      {RIGHT_SHIFT, 2, RightShift, kStored},
      {ROUND, 1, As("Round")},
      {RSQRT, 1, Composed("Reciprocal", "Sqrt")},
      {SELECT, 3, SelectRows, kAnyNumbers},
      {SELECT_V2, 3, As("Where"), kAnyNumbers},
      {SIGN, 1, As("Sign")},
      {SIN, 1, As("Sin")},
      {SQRT, 1, As("Sqrt")},
      {SQUARE, 1, Square},
      {SQUARED_DIFFERENCE, 2, SquaredDifference},
      {STABLEHLO_ADD, 2, As("Add")},
      {STABLEHLO_MAXIMUM, 2, As("Max"), kOutputScale},
      {STABLEHLO_MINIMUM, 2, As("Min"), kOutputScale},
      {STABLEHLO_MULTIPLY, 2, As("Mul")},
      {SUB, 2, Activated<wire::SubOptions>("Sub")},
      {TANH, 1, As("Tanh")},
  };
}

}  // namespace strop::tflite
