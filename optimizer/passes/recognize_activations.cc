// Fuses decomposed activations: GELU, SiLU, hard swish and hard sigmoid. Each is outer(x,
// gate(inner(x))) for one nonlinear gate and two polynomials. Expanding the polynomials recognizes
// every order of the factors.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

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
  return node != nullptr && (node->Is(op::kAdd) || node->Is(op::kSub) || node->Is(op::kMul) ||
                             node->Is(op::kDiv) || node->Is(op::kPow) || node->Is(op::kNeg));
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
  if (node->Is(op::kNeg)) return Times(*a, {{{0, 0}, -1}});
  const std::optional<Polynomial> b = MultiplyOut(node->input(1), x, gate, path);
  if (!b) return std::nullopt;
  if (node->Is(op::kMul)) return Times(*a, *b);
  const std::optional<double> scalar = ScalarOf(node->input(1));
  if (node->Is(op::kDiv)) {
    return scalar ? std::optional(Times(*a, {{{0, 0}, 1 / *scalar}})) : std::nullopt;
  }
  if (node->Is(op::kPow)) {
    if (scalar == 2) return Times(*a, *a);
    return scalar == 3 ? std::optional(Times(*a, Times(*a, *a))) : std::nullopt;
  }
  for (const auto& [powers, c] : *b) (*a)[powers] += node->Is(op::kSub) ? -c : c;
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
  OpId gate;
  Polynomial inner;
  Polynomial outer;
};

struct Decomposition {
  Gated form;
  OpId op;
  Params params;
};

const std::vector<Decomposition>& Decompositions() {
  const Polynomial x = {{{1, 0}, 1}};
  const Polynomial times_x = {{{1, 1}, 1}};
  const Polynomial half_sum = {{{1, 0}, 0.5}, {{1, 1}, 0.5}};
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static const auto& decompositions = *new std::vector<Decomposition>{
      {{op::kErf, {{{1, 0}, 1 / std::numbers::sqrt2}}, half_sum}, op::kGelu},
      {{op::kTanh, {{{1, 0}, kTanhSlope}, {{3, 0}, 0.044715 * kTanhSlope}}, half_sum},
       op::kGelu,
       Params(GeluParams{GeluParams::Approximation::kTanh})},
      {{op::kSigmoid, x, times_x}, op::kSwish},
      {{op::kClip, {{{0, 0}, 0.5}, {{1, 0}, 1.0 / 6}}, times_x}, op::kHardSwish},
  };
  return decompositions;
}

bool IsGate(const Node* node) {
  if (node == nullptr) return false;
  if (node->Is(op::kClip)) {
    return ScalarOf(node->input(1)) == 0 && ScalarOf(node->input(2)) > 0 &&
           node->output()->rank() == node->input(0)->rank();
  }
  return node->Is(op::kErf) || node->Is(op::kTanh) || node->Is(op::kSigmoid) ||
         node->Is(op::kHardSigmoid);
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

  if (gate.Is(op::kHardSigmoid)) {
    inner = Times(*inner, {{{0, 0}, gate.params.Get<HardSigmoidParams>().alpha}});
    (*inner)[{0, 0}] += gate.params.Get<HardSigmoidParams>().beta;
    return Gated{op::kClip, *inner, *outer};
  }
  if (gate.Is(op::kClip)) {
    const double top = *ScalarOf(gate.input(2));
    inner = Times(*inner, {{{0, 0}, 1 / top}});
    for (auto& [powers, c] : *outer) c *= std::pow(top, powers.second);
  }
  return Gated{gate.op->id, *inner, *outer};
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
  return patch.Add(op::kHardSigmoid, {x}, {.alpha = alpha, .beta = beta});
}

void RecognizeGated(Node& node, Patch& patch) {
  if (!MakesFloat32(node) || !(IsPolynomialStep(&node) || node.Is(op::kClip))) return;
  absl::string_view resembled;
  for (const Value* gated : ArithmeticAncestors(node.output())) {
    Node* gate = gated->producer;
    if (!IsGate(gate)) continue;
    for (Value* x : ArithmeticAncestors(gate->input(0))) {
      std::vector<Node*> path;
      const std::optional<Gated> form = GatedForm(node, *gate, x, path);
      if (!form || x->type.element != DataType::kF32) continue;
      Value* y = gate->Is(op::kClip) ? AsHardSigmoid(*form, x, patch) : nullptr;
      for (const auto& [wanted, op, params] : Decompositions()) {
        if (form->gate != wanted.gate || !HasSameTerms(form->inner, wanted.inner) ||
            !HasSameTerms(form->outer, wanted.outer)) {
          continue;
        }
        resembled = op.name();
        if (HasSameCoefficients(form->inner, wanted.inner) &&
            HasSameCoefficients(form->outer, wanted.outer)) {
          y = patch.Add(op, {x}, params);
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
  if (!MakesFloat32(node) || (inverted == nullptr && !node.Is(op::kDiv))) return;
  const std::optional<WithScalar> sum =
      WithScalarOperand(inverted ? inverted : node.input(1), op::kAdd);
  Node* exp = sum && sum->scalar == 1 ? ProducedBy(sum->operand, op::kExp) : nullptr;
  Node* neg = exp != nullptr ? ProducedBy(exp->input(0), op::kNeg) : nullptr;
  if (neg == nullptr || (inverted == nullptr && node.input(0) != neg->input(0))) return;
  patch.Consume({sum->node, exp, neg});
  patch.Replace(patch.Add(inverted ? OpId(op::kSigmoid) : op::kSwish, {neg->input(0)}));
}

// max(min(x, high), low) = min(max(x, low), high) = Clip(x, low, high)
void RecognizeClamp(Node& node, Patch& patch) {
  const bool ends_with_max = node.Is(op::kMax);
  const auto outer = WithScalarOperand(node.output(), ends_with_max ? op::kMax : op::kMin);
  if (!outer || !MakesFloat32(node)) return;
  const auto inner = WithScalarOperand(outer->operand, ends_with_max ? op::kMin : op::kMax);
  if (!inner) return;
  const double low = ends_with_max ? outer->scalar : inner->scalar;
  const double high = ends_with_max ? inner->scalar : outer->scalar;
  if (!(low <= high)) return patch.Decline("its lower bound is above its upper one");
  patch.Consume(inner->node);
  patch.Replace(patch.Add(op::kClip, {inner->operand, patch.Scalar(DataType::kF32, low),
                                      patch.Scalar(DataType::kF32, high)}));
}

}  // namespace

Pass RecognizeActivationPass() {
  return {"recognize-activation",
          "spelled-out activations made one node",
          {RecognizeGated, RecognizeLogistic, RecognizeClamp}};
}

}  // namespace strop
