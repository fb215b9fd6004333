// Fuses decomposed activations: GELU, SiLU, hard swish and hard sigmoid. Each is outer(x,
// gate(inner(x))) for one nonlinear gate and two polynomials. Expanding the polynomials recognizes
// every order of the factors.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

// Models write constants such as 1/6 and sqrt(2) to six digits.
constexpr double kCoefficientTolerance = 5e-6;
// The longest usual polynomial, x * (1 + 0.044715 * x * x) * 0.79788, has five operators.
constexpr size_t kMostOperators = 8;

// Maps (power of x, power of the gate's output) to a coefficient.
using Polynomial = std::map<std::pair<int, int>, double>;

Polynomial Times(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [p, c] : a) {
    for (const auto& [q, d] : b) product[{p.first + q.first, p.second + q.second}] += c * d;
  }
  return product;
}

bool IsPolynomialStep(const Node* node) {
  return node != nullptr && (node->Is("Add") || node->Is("Sub") || node->Is("Mul") ||
                             node->Is("Div") || node->Is("Pow") || node->Is("Neg"));
}

// The value as a polynomial in x and the gate. Adds the operators that it passes to `path`.
std::optional<Polynomial> MultiplyOut(const Value* value, const Value* x, const Value* gate,
                                      std::vector<Node*>& path) {
  if (value == x) return Polynomial{{{1, 0}, 1}};
  if (value == gate) return Polynomial{{{0, 1}, 1}};
  if (const std::optional<double> scalar = ScalarOf(value)) {
    if (value->rank() > std::max<int64_t>(x->rank(), 0)) return std::nullopt;
    return Polynomial{{{0, 0}, *scalar}};
  }
  Node* node = value->producer;
  if (!IsPolynomialStep(node) || path.size() == kMostOperators) return std::nullopt;
  path.push_back(node);
  std::optional<Polynomial> a = MultiplyOut(node->input(0), x, gate, path);
  if (!a) return std::nullopt;
  if (node->Is("Neg")) return Times(*a, {{{0, 0}, -1}});
  const std::optional<Polynomial> b = MultiplyOut(node->input(1), x, gate, path);
  if (!b) return std::nullopt;
  if (node->Is("Mul")) return Times(*a, *b);
  const std::optional<double> scalar = ScalarOf(node->input(1));
  if (node->Is("Div")) {
    return scalar ? std::optional(Times(*a, {{{0, 0}, 1 / *scalar}})) : std::nullopt;
  }
  if (node->Is("Pow")) {
    if (scalar == 2) return Times(*a, *a);
    return scalar == 3 ? std::optional(Times(*a, Times(*a, *a))) : std::nullopt;
  }
  for (const auto& [powers, c] : *b) (*a)[powers] += node->Is("Sub") ? -c : c;
  return a;
}

// The value and those that it is computed from by polynomial operators, nearest first.
std::vector<Value*> ArithmeticAncestors(Value* value) {
  std::vector<Value*> found = {value};
  for (size_t i = 0; i < found.size() && i < 2 * kMostOperators; ++i) {
    if (!IsPolynomialStep(found[i]->producer)) continue;
    for (Value* input : found[i]->producer->inputs) {
      if (!input->constant && std::ranges::count(found, input) == 0) found.push_back(input);
    }
  }
  return found;
}

bool IsAbout(double value, double wanted) {
  return std::abs(value - wanted) <= kCoefficientTolerance * std::abs(wanted);
}

bool HasSameTerms(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(a, b, [](const auto& p, const auto& q) { return p.first == q.first; });
}

bool HasSameCoefficients(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(
      a, b, [](const auto& p, const auto& q) { return IsAbout(p.second, q.second); });
}

// outer(x, gate(inner(x))). A Clip or HardSigmoid gate is normalized to a Clip to [0, 1].
struct Gated {
  absl::string_view gate;
  Polynomial inner;
  Polynomial outer;
};

struct Decomposition {
  Gated form;
  absl::string_view op;
  Attributes attrs;
};

const std::vector<Decomposition>& Decompositions() {
  const Polynomial x = {{{1, 0}, 1}};
  const Polynomial times_x = {{{1, 1}, 1}};
  const Polynomial half_sum = {{{1, 0}, 0.5}, {{1, 1}, 0.5}};
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static const auto& decompositions = *new std::vector<Decomposition>{
      {{"Erf", {{{1, 0}, 1 / std::numbers::sqrt2}}, half_sum}, "Gelu"},
      {{"Tanh", {{{1, 0}, kTanhSlope}, {{3, 0}, 0.044715 * kTanhSlope}}, half_sum},
       "Gelu",
       {{"approximate", "tanh"}}},
      {{"Sigmoid", x, times_x}, "Swish"},
      {{"Clip", {{{0, 0}, 0.5}, {{1, 0}, 1.0 / 6}}, times_x}, "HardSwish"},
  };
  return decompositions;
}

bool IsGate(const Node* node) {
  if (node == nullptr) return false;
  if (node->Is("Clip")) {
    return ScalarOf(node->input(1)) == 0 && ScalarOf(node->input(2)) > 0 &&
           node->output()->rank() == node->input(0)->rank();
  }
  return node->Is("Erf") || node->Is("Tanh") || node->Is("Sigmoid") || node->Is("HardSigmoid");
}

std::optional<Gated> GatedForm(const Node& last, Node& gate, const Value* x,
                               std::vector<Node*>& path) {
  std::vector<Node*> inside;
  std::optional<Polynomial> outer = MultiplyOut(last.output(), x, gate.output(), path);
  if (!outer) return std::nullopt;
  std::optional<Polynomial> inner = MultiplyOut(gate.input(0), x, nullptr, inside);
  if (!inner) return std::nullopt;
  path.push_back(&gate);
  path.insert(path.end(), inside.begin(), inside.end());
  std::erase(path, &last);

  if (gate.Is("HardSigmoid")) {
    inner = Times(*inner, {{{0, 0}, gate.attrs.Float("alpha")}});
    (*inner)[{0, 0}] += gate.attrs.Float("beta");
    return Gated{"Clip", *inner, *outer};
  }
  if (gate.Is("Clip")) {
    const double top = *ScalarOf(gate.input(2));
    inner = Times(*inner, {{{0, 0}, 1 / top}});
    for (auto& [powers, c] : *outer) c *= std::pow(top, powers.second);
  }
  return Gated{gate.op->name, *inner, *outer};
}

// clamp(alpha * x + beta) = HardSigmoid(x), unless alpha is 1: a Clip of a plain sum is left alone.
Value* AsHardSigmoid(const Gated& form, Value* x, Patch& patch) {
  const Polynomial bare = {{{0, 1}, 1}};
  if (!HasSameTerms(form.outer, bare) || !HasSameCoefficients(form.outer, bare) ||
      !HasSameTerms(form.inner, {{{0, 0}, 1}, {{1, 0}, 1}})) {
    return nullptr;
  }
  const auto alpha = static_cast<float>(form.inner.at({1, 0}));
  const auto beta = static_cast<float>(form.inner.at({0, 0}));
  if (alpha == 1 || !std::isnormal(alpha) || !std::isfinite(beta)) return nullptr;
  return patch.Add("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
}

void RecognizeGated(Node& node, Patch& patch) {
  if (!MakesFloat32(node) || !(IsPolynomialStep(&node) || node.Is("Clip"))) return;
  absl::string_view resembled;
  for (const Value* gated : ArithmeticAncestors(node.output())) {
    Node* gate = gated->producer;
    if (!IsGate(gate)) continue;
    for (Value* x : ArithmeticAncestors(gate->input(0))) {
      std::vector<Node*> path;
      const std::optional<Gated> form = GatedForm(node, *gate, x, path);
      if (!form || x->type.element != DataType::kF32) continue;
      Value* y = gate->Is("Clip") ? AsHardSigmoid(*form, x, patch) : nullptr;
      for (const auto& [wanted, op, attrs] : Decompositions()) {
        if (form->gate != wanted.gate || !HasSameTerms(form->inner, wanted.inner) ||
            !HasSameTerms(form->outer, wanted.outer)) {
          continue;
        }
        resembled = op;
        if (HasSameCoefficients(form->inner, wanted.inner) &&
            HasSameCoefficients(form->outer, wanted.outer)) {
          y = patch.Add(op, {x}, attrs);
        }
      }
      if (y == nullptr) continue;
      patch.Consume(path);
      return patch.Replace(y);
    }
  }
  if (!resembled.empty()) patch.Decline("its constants are not those of ", resembled);
}

// 1 / (1 + exp(-x)) = Sigmoid(x), and x / (1 + exp(-x)) = Swish(x)
void RecognizeLogistic(Node& node, Patch& patch) {
  const Value* inverted = Inverted(node.output());
  if (!MakesFloat32(node) || (inverted == nullptr && !node.Is("Div"))) return;
  const std::optional<WithScalar> sum =
      WithScalarOperand(inverted ? inverted : node.input(1), "Add");
  Node* exp = sum && sum->scalar == 1 ? ProducedBy(sum->operand, "Exp") : nullptr;
  Node* neg = exp != nullptr ? ProducedBy(exp->input(0), "Neg") : nullptr;
  if (neg == nullptr || (inverted == nullptr && node.input(0) != neg->input(0))) return;
  patch.Consume({sum->node, exp, neg});
  patch.Replace(patch.Add(inverted ? "Sigmoid" : "Swish", {neg->input(0)}));
}

// max(min(x, high), low) = min(max(x, low), high) = Clip(x, low, high)
void RecognizeClamp(Node& node, Patch& patch) {
  const bool ends_with_max = node.Is("Max");
  const auto outer = WithScalarOperand(node.output(), ends_with_max ? "Max" : "Min");
  if (!outer || !MakesFloat32(node)) return;
  const auto inner = WithScalarOperand(outer->operand, ends_with_max ? "Min" : "Max");
  if (!inner) return;
  const double low = ends_with_max ? outer->scalar : inner->scalar;
  const double high = ends_with_max ? inner->scalar : outer->scalar;
  if (!(low <= high)) return patch.Decline("its lower bound is above its upper one");
  patch.Consume(inner->node);
  patch.Replace(patch.Add("Clip", {inner->operand, patch.Scalar(DataType::kF32, low),
                                   patch.Scalar(DataType::kF32, high)}));
}

}  // namespace

Pass RecognizeActivationPass() {
  return {"recognize-activation",
          "spelled-out activations made one node",
          {RecognizeGated, RecognizeLogistic, RecognizeClamp}};
}

}  // namespace strop
