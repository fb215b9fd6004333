#include "schema/ops/math/elementwise.h"

#include <cmath>

#include "schema/ops/math/families.h"
#include "schema/ops/registry.h"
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
  std::optional<Shape> result = node.TrackedInts(0);
  for (int input = 1; result && input < node.input_count(); ++input) {
    const std::optional<Shape> next = node.TrackedInts(input);
    if (!next) return absl::OkStatus();
    if (result->size() == 1) result->resize(next->size(), Dim(result->front()));
    if (next->size() != 1 && next->size() != result->size()) return absl::OkStatus();
    for (size_t i = 0; i < result->size(); ++i) {
      (*result)[i] = kCombine((*result)[i], (*next)[i % next->size()]);
    }
  }
  // A row broadcast against a column has more elements than `result`. CheckAndInfer sees the
  // mismatch, and drops the tracked values.
  if (result) node.SetElements(*std::move(result));
  return absl::OkStatus();
}

// Tracks values through Where, which exporters use on shapes to turn the -1 of an expand() into 1.
absl::Status InferWhere(Inference& node) {
  STROP_RETURN_IF_ERROR(InferBroadcast(node));
  const Constant& condition = node.node().input(0)->constant;
  if (node.is_binding() || !condition || condition.count() > kMostTrackedElements) {
    return absl::OkStatus();
  }
  Shape elements;
  for (const int64_t holds : condition.Load().ToInts()) {
    const std::optional<Shape> chosen = node.TrackedInts(holds != 0 ? 1 : 2);
    if (!chosen || (chosen->size() != 1 && std::ssize(*chosen) != condition.count())) {
      return absl::OkStatus();
    }
    elements.push_back((*chosen)[elements.size() % chosen->size()]);
  }
  node.SetElements(std::move(elements));
  return absl::OkStatus();
}

absl::Status InferNeg(Inference& node) {
  if (std::optional<Shape> elements = node.TrackedInts(0)) {
    for (Dim& element : *elements) element = Dim(0) - element;
    node.SetElements(*std::move(elements));
  }
  return InferSameShape(node);
}

absl::Status InferCast(Inference& node) {
  if (node.params<CastParams>().clamp) return InferSameShape(node);
  if (std::optional<Shape> elements = node.TrackedInts(0)) {
    node.SetElements(*std::move(elements));
  }
  return InferSameShape(node);
}

absl::StatusOr<DataType> CastOutputType(const Node& node, int /*output*/) {
  const auto& [type, clamps] = node.params.Get<CastParams>();
  if (clamps && !IsInteger(type)) return Invalid("a cast to ", NameOf(type), " cannot clamp");
  return type;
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

OpDef ElementwiseOp(DeclaredOp id, absl::string_view signature) {
  return {.id = id, .signature = signature, .infer = InferBroadcast, .elementwise = true};
}

void DefineElementwiseOps(OpList& ops) {
  const auto add = [&](DeclaredOp id, absl::string_view signature) -> OpDef& {
    return ops.emplace_back(ElementwiseOp(id, signature));
  };
  for (const DeclaredOp id : DeclaredOps{op::kExp, op::kSin, op::kCos, op::kTan, op::kAtan,
                                         op::kSinh, op::kCosh, op::kAsinh}) {
    add(id, "F -> F");
  }
  // These are discontinuous, or have a pole or the end of their domain, at a whole number.
  for (const DeclaredOp id :
       DeclaredOps{op::kCeil, op::kFloor, op::kRound, op::kSqrt, op::kReciprocal, op::kLog,
                   op::kAsin, op::kAcos, op::kAcosh, op::kAtanh}) {
    add(id, "F -> F").amplified_inputs = TheseInputs<1>;
  }
  add(op::kSign, "N -> N").amplified_inputs = TheseInputs<1>;
  for (const DeclaredOp id : DeclaredOps{op::kAbs, op::kErf}) add(id, "N -> N");
  add(op::kNeg, "N -> N").infer = InferNeg;
  add(op::kIsNaN, "F -> b");
  add(op::kIsInf, "F -> b");

  add(op::kAdd, "N N -> N").infer = InferTracking<TrackedSum>;
  add(op::kSub, "N N -> N").infer = InferTracking<TrackedDifference>;
  add(op::kMul, "N N -> N").infer = InferTracking<TrackedProduct>;
  OpDef& divide = add(op::kDiv, "N N -> N");
  divide.infer = InferTracking<TrackedQuotient>;
  divide.amplified_inputs = TheseInputs<2>;
  add(op::kMod, "N N -> N").amplified_inputs = TheseInputs<kEveryInput>;
  add(op::kPow, "N M -> N").amplified_inputs = AmplifiedByPow;
  add(op::kMin, "N* -> N").infer = InferTracking<TrackedMinimum>;
  add(op::kMax, "N* -> N").infer = InferTracking<TrackedMaximum>;
  add(op::kSum, "N* -> N").infer = InferTracking<TrackedSum>;
  add(op::kMean, "F* -> F");
  OpDef& floor_divide = add(op::kFloorDiv, "N N -> N");
  floor_divide.infer = InferTracking<TrackedQuotient>;
  floor_divide.amplified_inputs = TheseInputs<kEveryInput>;
  add(op::kAtan2, "F F -> F").amplified_inputs = TheseInputs<kEveryInput>;

  add(op::kEqual, "T T -> b").tests_equality = true;
  for (const DeclaredOp id :
       DeclaredOps{op::kLess, op::kLessOrEqual, op::kGreater, op::kGreaterOrEqual}) {
    add(id, "N N -> b").amplified_inputs = TheseInputs<kEveryInput>;
  }
  add(op::kNot, "b -> b");
  for (const DeclaredOp id : DeclaredOps{op::kAnd, op::kOr, op::kXor}) add(id, "b b -> b");
  add(op::kWhere, "b T T -> T").infer = InferWhere;

  add(op::kBitwiseNot, "Z -> Z");
  for (const DeclaredOp id : DeclaredOps{op::kBitwiseAnd, op::kBitwiseOr, op::kBitwiseXor})
    add(id, "Z Z -> Z");
  add(op::kBitShift, "Z Z -> Z");

  OpDef& cast = add(op::kCast, "T -> _");
  cast.infer = InferCast;
  cast.output_type = CastOutputType;
  cast.infallible = true;
  cast.amplified_inputs = AmplifiedByCast;
}

}  // namespace strop
