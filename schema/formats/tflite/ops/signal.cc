// Fourier transforms and complex numbers.
#include "schema/formats/tflite/converters.h"
#include "schema/ops/fourier.h"
#include "schema/ops/math/reductions.h"

namespace strop::tflite {
namespace {

// The second input has the lengths to which the last two axes are cut or padded.
Converted RealFourier2d(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t count, op.ElementCountOf(1, "the list of lengths"));
  if (count != 2) return Invalid("it needs two lengths, and has ", count);
  if (op.IsComplexInput()) return Invalid("its input is complex");
  Value* lengths = op.AsList(op.input(1));
  const auto transform = [&](Value* x, Value* length, int64_t axis, bool onesided) {
    return op.Add(op::kDFT,
                  {x, op.AsScalar(length), op.Scalar(DataType::kI64, static_cast<double>(axis))},
                  {.onesided = onesided});
  };
  Value* rows = transform(op.Unsqueeze(op.input(), {-1}), op.Pick(lengths, {1}), -2, true);
  // Converters write a one-dimensional transform as a two-dimensional one of height 1.
  Value* height = op.Pick(lengths, {0});
  if (FixedContents(*height) == Dims{1} && FixedSize(*op.input(), -2) == 1) return rows;
  return transform(rows, height, -3, false);
}

Convert OfComplex(Convert convert) {
  return [convert = std::move(convert)](Operator& op) -> Converted {
    if (!op.IsComplexInput()) return Invalid("its input is not complex");
    return convert(op);
  };
}

Convert PartOfComplex(int64_t part) {
  return OfComplex([part](Operator& op) { return op.ComplexPart(op.input(), part); });
}

Converted Magnitude(Operator& op) {
  return op.Add(op::kReduceL2, {op.input(), op.Ints({-1})}, {.keepdims = false});
}

}  // namespace

Converters SignalConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {COMPLEX_ABS, 1, OfComplex(Magnitude), kComplex},
      {IMAG, 1, PartOfComplex(1), kComplex},
      {REAL, 1, PartOfComplex(0), kComplex},
      {RFFT2D, 2, RealFourier2d, kComplex},
  };
}

}  // namespace strop::tflite
