#include "schema/ops/math/chain.h"

#include <algorithm>
#include <array>

#include "schema/ops/math/groups.h"
#include "schema/ops/problem.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr std::array<absl::string_view, 14> kChainOps = {
    "Add", "Sub", "Mul",  "Div",        "Min", "Max", "PRelu",
    "Neg", "Abs", "Sqrt", "Reciprocal", "Exp", "Log", "Erf"};

// In the order of Activation::Kind.
const std::vector<absl::string_view>& ChainActivationNames() {
  static const auto& names = *new std::vector(Activation::AttributeDefs().front().choices);
  return names;
}

std::optional<ChainStep::Op> ChainOpNamed(absl::string_view name) {
  const auto* found = std::find(kChainOps.begin(), kChainOps.end(), name);
  if (found == kChainOps.end()) return std::nullopt;
  return static_cast<ChainStep::Op>(found - kChainOps.begin());
}

absl::Status InferChain(Inference& node) {
  const auto& names = node.attrs().Get<std::vector<std::string>>("steps");
  const Dims& operands = node.attrs().Ints("operands");
  if (names.empty() || names.size() > Chain::kMostSteps ||
      node.node().inputs.size() > Chain::kMostInputs || operands.size() != 2 * names.size() ||
      node.attrs().Get<std::vector<float>>("parameters").size() != operands.size()) {
    return Invalid("its lists of steps, operands and parameters do not fit together");
  }
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    if (!ChainOpNamed(names[i]) &&
        std::ranges::count(ChainActivationNames(), absl::string_view(names[i])) == 0) {
      return Unsupported("the step ", Quoted(names[i]), " is not supported");
    }
    for (const int64_t operand : {operands[2 * i], operands[2 * i + 1]}) {
      if (operand < 0 || operand >= node.input_count() + i) {
        return Invalid("step ", i, " reads ", operand, ", which is no input or earlier step");
      }
    }
  }
  return InferBroadcast(node);
}

}  // namespace

absl::string_view ChainStep::name() const {
  return op == Op::kActivation ? ChainActivationNames()[static_cast<int>(activation.kind)]
                               : kChainOps[static_cast<int>(op)];
}

std::optional<Chain> Chain::Of(const Node& node) {
  const auto is_float32 = [](const Value* v) { return !v || v->type.element == DataType::kF32; };
  if (!node.op->elementwise || node.output()->rank() < 0 || !is_float32(node.output()) ||
      !std::ranges::all_of(node.inputs, is_float32)) {
    return std::nullopt;
  }
  if (node.Is("ElementwiseChain")) return From(node.attrs);
  if (const std::optional<ChainStep::Op> op = ChainOpNamed(node.op->name)) {
    const ChainStep step{*op, 0, static_cast<int>(node.inputs.size()) - 1};
    if (step.b != (step.is_binary() ? 1 : 0)) return std::nullopt;
    return Chain{{step}};
  }
  if (node.op->as_activation != nullptr) {
    if (const std::optional<Activation> activation = node.op->as_activation(node)) {
      return Chain{{{.activation = *activation}}};
    }
  }
  if (const Value* exponent = node.Is("Pow") ? node.input(1) : nullptr;
      exponent && exponent->constant && exponent->constant.count() == 1 &&
      exponent->rank() <= node.input(0)->rank() &&
      exponent->constant.Load().Read<double>()[0] == 2) {
    return Chain{{{ChainStep::Op::kMul}}};
  }
  return std::nullopt;
}

Chain Chain::From(const Attributes& attrs) {
  const Dims& operands = attrs.Ints("operands");
  const auto& parameters = attrs.Get<std::vector<float>>("parameters");
  Chain chain;
  for (const std::string& name : attrs.Get<std::vector<std::string>>("steps")) {
    const size_t i = 2 * chain.steps.size();
    ChainStep& step = chain.steps.emplace_back(
        ChainStep{ChainOpNamed(name).value_or(ChainStep::Op::kActivation),
                  static_cast<int>(operands[i]), static_cast<int>(operands[i + 1])});
    if (step.op != ChainStep::Op::kActivation) continue;
    const auto& kinds = ChainActivationNames();
    step.activation = {
        static_cast<Activation::Kind>(std::find(kinds.begin(), kinds.end(), name) - kinds.begin()),
        parameters[i], parameters[i + 1]};
  }
  return chain;
}

Attributes Chain::ToAttributes() const {
  std::vector<std::string> names;
  Dims operands;
  std::vector<float> parameters;
  for (const ChainStep& step : steps) {
    names.emplace_back(step.name());
    operands.insert(operands.end(), {step.a, step.b});
    parameters.insert(parameters.end(), {step.activation.alpha, step.activation.beta});
  }
  return {{"steps", names}, {"operands", operands}, {"parameters", parameters}};
}

namespace {

// The inputs that reach a divisor, a root or a logarithm.
uint32_t AmplifiedByChain(const Node& node) {
  using enum ChainStep::Op;
  const std::vector<ChainStep> steps = Chain::From(node.attrs).steps;
  // By operand: the inputs, then the steps.
  uint32_t amplified = 0;
  for (size_t i = steps.size(); i-- > 0;) {
    const ChainStep& step = steps[i];
    if (((amplified >> (node.inputs.size() + i)) & 1) != 0)
      amplified |= 1U << step.a | 1U << step.b;
    if (step.op == kDiv || step.op == kSqrt || step.op == kReciprocal || step.op == kLog) {
      amplified |= 1U << step.b;
    }
  }
  return amplified;
}

}  // namespace

void DefineChainOp(OpList& ops) {
  OpDef& op = ops.emplace_back(ElementwiseOp(
      "ElementwiseChain", "f* -> f",
      {Required("steps", AttributeKind::kStrings), Required("operands", AttributeKind::kInts),
       Required("parameters", AttributeKind::kFloats)}));
  op.infer = InferChain;
  op.amplified_inputs = AmplifiedByChain;
  op.main_op = [](const Problem& problem) {
    return problem.attrs.Get<std::vector<std::string>>("steps").front();
  };
  op.operations = [](const Problem& problem) {
    return static_cast<double>(problem.output().count()) *
           static_cast<double>(problem.attrs.Ints("operands").size()) / 2;
  };
}

}  // namespace strop
