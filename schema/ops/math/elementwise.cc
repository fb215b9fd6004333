// Arithmetic, logic and conversion, element by element.
#include <cmath>

#include "schema/ops/math/cast.h"
#include "schema/ops/math/groups.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

Dim TrackedSum(const Dim& a, const Dim& b) { return a + b; }
Dim TrackedDifference(const Dim& a, const Dim& b) { return a - b; }
Dim TrackedProduct(const Dim& a, const Dim& b) { return a * b; }

// Truncating and flooring agree when neither operand is negative.
Dim TrackedQuotient(const Dim& a, const Dim& b) {
  return a.IsNonNegative() && b.IsNonNegative() ? FloorDivide(a, b) : Dim::Unknown();
}

Dim TrackedMaximum(const Dim& a, const Dim& b) {
  if ((a - b).IsNonNegative()) return a;
  return (b - a).IsNonNegative() ? b : Dim::Unknown();
}

Dim TrackedMinimum(const Dim& a, const Dim& b) {
  if ((a - b).IsNonNegative()) return b;
  return (b - a).IsNonNegative() ? a : Dim::Unknown();
}

// Broadcasts, and combines the inputs' tracked elements from left to right. It follows only single
// numbers and inputs of one shape, which is all that arithmetic on shapes needs.
template <Dim (*kCombine)(const Dim&, const Dim&)>
absl::Status InferTracking(Inference& node) {
  STROP_RETURN_IF_ERROR(InferBroadcast(node));
  std::optional<std::vector<Dim>> result = node.TrackedInts(0);
  for (int input = 1; result && input < node.input_count(); ++input) {
    const std::optional<std::vector<Dim>> next = node.TrackedInts(input);
    if (!next) return absl::OkStatus();
    if (result->size() == 1) result->resize(next->size(), Dim(result->front()));
    if (next->size() != 1 && next->size() != result->size()) return absl::OkStatus();
    for (size_t i = 0; i < result->size(); ++i) {
      (*result)[i] = kCombine((*result)[i], (*next)[i % next->size()]);
    }
  }
  // A row with a column gives more elements than these, and CheckAndInfer then drops them.
  if (result) node.SetElements(*std::move(result));
  return absl::OkStatus();
}

// Exporters choose between sizes in this way, to turn the -1 of an expand() into 1.
absl::Status InferWhere(Inference& node) {
  STROP_RETURN_IF_ERROR(InferBroadcast(node));
  const Constant& condition = node.node().input(0)->constant;
  if (!condition || condition.count() > kMostTrackedElements) return absl::OkStatus();
  std::vector<Dim> elements;
  for (const int64_t holds : condition.Load().ToInts()) {
    const std::optional<std::vector<Dim>> chosen = node.TrackedInts(holds != 0 ? 1 : 2);
    if (!chosen || (chosen->size() != 1 && std::ssize(*chosen) != condition.count())) {
      return absl::OkStatus();
    }
    elements.push_back((*chosen)[elements.size() % chosen->size()]);
  }
  node.SetElements(std::move(elements));
  return absl::OkStatus();
}

absl::Status InferNeg(Inference& node) {
  if (std::optional<std::vector<Dim>> elements = node.TrackedInts(0)) {
    for (Dim& element : *elements) element = Dim(0) - element;
    node.SetElements(*std::move(elements));
  }
  return InferSameShape(node);
}

absl::Status InferCast(Inference& node) {
  if (CastClamps(node.attrs())) return InferSameShape(node);
  if (std::optional<std::vector<Dim>> elements = node.TrackedInts(0)) {
    node.SetElements(*std::move(elements));
  }
  return InferSameShape(node);
}

absl::StatusOr<DataType> CastOutputType(const Node& node, int /*output*/) {
  const int64_t number = node.attrs.Int("to");
  const std::optional<DataType> type = DataTypeFromNumber(number);
  if (!type) return Unsupported("a cast to element type ", number, " is not supported");
  if (CastClamps(node.attrs) && !IsInteger(*type)) {
    return Invalid("a cast to ", NameOf(*type), " cannot clamp");
  }
  return *type;
}

uint32_t AmplifiedByCast(const Node& node) { return IsFloat(node.output()->type.element) ? 0 : 1; }

// A fractional power is a root, and a negative one a divisor.
uint32_t AmplifiedByPow(const Node& node) {
  const Constant& exponent = node.input(1)->constant;
  if (!exponent || exponent.count() != 1) return 1;
  const double value = exponent.Load().ToDoubles().front();
  return value >= 0 && value == std::floor(value) ? 0 : 1;
}

}  // namespace

OpDef ElementwiseOp(absl::string_view name, absl::string_view signature,
                    std::vector<AttributeDef> attributes) {
  return {.name = name,
          .signature = signature,
          .attributes = std::move(attributes),
          .infer = InferBroadcast,
          .elementwise = true};
}

void DefineElementwiseOps(OpList& ops) {
  const auto add = [&](absl::string_view name, absl::string_view signature,
                       std::vector<AttributeDef> attributes = {}) -> OpDef& {
    return ops.emplace_back(ElementwiseOp(name, signature, std::move(attributes)));
  };
  for (const char* name : {"Exp", "Sin", "Cos", "Tan", "Atan", "Sinh", "Cosh", "Asinh"}) {
    add(name, "F -> F");
  }
  // These jump, or have a pole or the end of their domain, at a whole number.
  for (const char* name :
       {"Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "Log", "Asin", "Acos", "Acosh", "Atanh"}) {
    add(name, "F -> F").amplified_inputs = TheseInputs<1>;
  }
  add("Sign", "N -> N").amplified_inputs = TheseInputs<1>;
  for (const char* name : {"Abs", "Erf"}) add(name, "N -> N");
  add("Neg", "N -> N").infer = InferNeg;
  add("IsNaN", "F -> b");
  add("IsInf", "F -> b", {Defaulted("detect_negative", 1), Defaulted("detect_positive", 1)});

  add("Add", "N N -> N").infer = InferTracking<TrackedSum>;
  add("Sub", "N N -> N").infer = InferTracking<TrackedDifference>;
  add("Mul", "N N -> N").infer = InferTracking<TrackedProduct>;
  OpDef& divide = add("Div", "N N -> N");
  divide.infer = InferTracking<TrackedQuotient>;
  divide.amplified_inputs = TheseInputs<2>;
  // Without `fmod` the result has the divisor's sign. Unlike in ONNX, floats may ask for that too.
  add("Mod", "N N -> N", {Defaulted("fmod", 0)}).amplified_inputs = TheseInputs<kEveryInput>;
  add("Pow", "N M -> N").amplified_inputs = AmplifiedByPow;
  add("Min", "N* -> N").infer = InferTracking<TrackedMinimum>;
  add("Max", "N* -> N").infer = InferTracking<TrackedMaximum>;
  add("Sum", "N* -> N").infer = InferTracking<TrackedSum>;
  add("Mean", "F* -> F");
  // Strop's own: the quotient rounded down, and the angle of the point (y, x).
  OpDef& floor_divide = add("FloorDiv", "N N -> N");
  floor_divide.infer = InferTracking<TrackedQuotient>;
  floor_divide.amplified_inputs = TheseInputs<kEveryInput>;
  add("Atan2", "F F -> F").amplified_inputs = TheseInputs<kEveryInput>;

  add("Equal", "T T -> b").tests_equality = true;
  for (const char* name : {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    add(name, "N N -> b").amplified_inputs = TheseInputs<kEveryInput>;
  }
  add("Not", "b -> b");
  for (const char* name : {"And", "Or", "Xor"}) add(name, "b b -> b");
  add("Where", "b T T -> T").infer = InferWhere;

  add("BitwiseNot", "Z -> Z");
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}) add(name, "Z Z -> Z");
  // Signed integers shift too, keeping their sign to the right. A negative distance counts as 0.
  add("BitShift", "Z Z -> Z",
      {{.name = "direction",
        .kind = AttributeKind::kString,
        .required = true,
        .choices = {"LEFT", "RIGHT"}}});

  // With "clamp", which is only for casts to integers, a number outside the type's range stops at
  // the nearer end and NaN gives the upper one, as in TFLite. Otherwise numbers wrap round.
  OpDef& cast = add("Cast", "T -> _",
                    {Required("to", AttributeKind::kInt), Optional("clamp", AttributeKind::kInt)});
  cast.infer = InferCast;
  cast.output_type = CastOutputType;
  cast.infallible = true;
  cast.amplified_inputs = AmplifiedByCast;
}

}  // namespace strop
