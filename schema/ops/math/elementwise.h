// Arithmetic, logic and conversion, element by element.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct IsInfParams {
  bool detect_negative = true;
  bool detect_positive = true;

  void Describe(Fields& fields) {
    fields.Add("detect_negative", detect_negative);
    fields.Add("detect_positive", detect_positive);
  }
};

struct ModParams {
  // If false, the result has the divisor's sign. Unlike in ONNX, that is allowed for floats too.
  bool fmod = false;

  void Describe(Fields& fields) { fields.Add("fmod", fmod); }
};

struct BitShiftParams {
  enum class Direction : uint8_t { kLeft, kRight };

  Direction direction = Direction::kLeft;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kDirectionNames[] = {"LEFT", "RIGHT"};
    fields.OneOf("direction", direction, kDirectionNames, /*required=*/true);
  }
};

struct CastParams {
  DataType to = DataType::kF32;
  // Only for casts to integers. If set, values outside the type's range saturate and NaN gives the
  // maximum, as in TFLite. Otherwise they wrap round.
  bool clamp = false;

  void Describe(Fields& fields) {
    fields.Require("to", to);
    fields.AddIf(clamp, "clamp", clamp);
  }
};

namespace op {
inline constexpr Op<> kAbs("Abs", OnnxSince{1});
inline constexpr Op<> kAcos("Acos", OnnxSince{1});
inline constexpr Op<> kAcosh("Acosh", OnnxSince{1});
inline constexpr Op<> kAsin("Asin", OnnxSince{1});
inline constexpr Op<> kAsinh("Asinh", OnnxSince{1});
inline constexpr Op<> kAtan("Atan", OnnxSince{1});
inline constexpr Op<> kAtanh("Atanh", OnnxSince{1});
inline constexpr Op<> kCeil("Ceil", OnnxSince{1});
inline constexpr Op<> kCos("Cos", OnnxSince{1});
inline constexpr Op<> kCosh("Cosh", OnnxSince{1});
inline constexpr Op<> kErf("Erf", OnnxSince{1});
inline constexpr Op<> kExp("Exp", OnnxSince{1});
inline constexpr Op<> kFloor("Floor", OnnxSince{1});
inline constexpr Op<> kLog("Log", OnnxSince{1});
inline constexpr Op<> kNeg("Neg", OnnxSince{1});
inline constexpr Op<> kReciprocal("Reciprocal", OnnxSince{1});
inline constexpr Op<> kRound("Round", OnnxSince{1});
inline constexpr Op<> kSign("Sign", OnnxSince{1});
inline constexpr Op<> kSin("Sin", OnnxSince{1});
inline constexpr Op<> kSinh("Sinh", OnnxSince{1});
inline constexpr Op<> kSqrt("Sqrt", OnnxSince{1});
inline constexpr Op<> kTan("Tan", OnnxSince{1});

inline constexpr Op<> kAdd("Add", OnnxSince{7});
inline constexpr Op<> kDiv("Div", OnnxSince{7});
inline constexpr Op<> kMax("Max", OnnxSince{1});
inline constexpr Op<> kMean("Mean", OnnxSince{1});
inline constexpr Op<> kMin("Min", OnnxSince{1});
inline constexpr Op<ModParams> kMod("Mod", OnnxSince{1});
inline constexpr Op<> kMul("Mul", OnnxSince{7});
inline constexpr Op<> kPow("Pow", OnnxSince{7});
inline constexpr Op<> kSub("Sub", OnnxSince{7});
inline constexpr Op<> kSum("Sum", OnnxSince{1});
// Strop's own: the quotient rounded down, and the angle of the point (y, x).
inline constexpr Op<> kFloorDiv("FloorDiv");
inline constexpr Op<> kAtan2("Atan2");

inline constexpr Op<> kAnd("And", OnnxSince{7});
inline constexpr Op<> kEqual("Equal", OnnxSince{7});
inline constexpr Op<> kGreater("Greater", OnnxSince{7});
inline constexpr Op<> kGreaterOrEqual("GreaterOrEqual", OnnxSince{1});
inline constexpr Op<IsInfParams> kIsInf("IsInf", OnnxSince{1});
inline constexpr Op<> kIsNaN("IsNaN", OnnxSince{1});
inline constexpr Op<> kLess("Less", OnnxSince{7});
inline constexpr Op<> kLessOrEqual("LessOrEqual", OnnxSince{1});
inline constexpr Op<> kNot("Not", OnnxSince{1});
inline constexpr Op<> kOr("Or", OnnxSince{7});
inline constexpr Op<> kWhere("Where", OnnxSince{1});
inline constexpr Op<> kXor("Xor", OnnxSince{7});

// Signed integers shift too, keeping their sign to the right. A negative distance counts as 0.
inline constexpr Op<BitShiftParams> kBitShift("BitShift");
inline constexpr Op<> kBitwiseAnd("BitwiseAnd", OnnxSince{1});
inline constexpr Op<> kBitwiseNot("BitwiseNot", OnnxSince{1});
inline constexpr Op<> kBitwiseOr("BitwiseOr", OnnxSince{1});
inline constexpr Op<> kBitwiseXor("BitwiseXor", OnnxSince{1});

inline constexpr Op<CastParams> kCast("Cast");
}  // namespace op

}  // namespace strop
