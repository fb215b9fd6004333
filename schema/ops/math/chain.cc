#include "schema/ops/math/chain.h"

#include <algorithm>
#include <array>
#include <utility>

#include "schema/graph/problem.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr std::array<OpId, 16> kChainOps = {
    op::kAdd, op::kSub,  op::kMul,        op::kDiv, op::kMin, op::kMax, op::kPRelu, op::kNeg,
    op::kAbs, op::kSqrt, op::kReciprocal, op::kExp, op::kLog, op::kErf, op::kSin,   op::kCos};

absl::Status ListsDoNotFit() {
  return Invalid("its lists of steps, operands and parameters do not fit together");
}

absl::Status UnknownOperand(size_t step, int64_t operand) {
  return Invalid("step ", step, " reads ", operand, ", which is no input or earlier step");
}

// Files hold the steps as three lists. The names are decoded first, and settle how many there are.
struct StepNamesCodec {
  using Stored = std::vector<std::string>;

  static Stored Encode(const std::vector<ChainStep>& steps) {
    Stored names;
    for (const ChainStep& step : steps) names.emplace_back(step.name());
    return names;
  }
  static absl::Status Decode(const Stored& names, std::vector<ChainStep>& steps) {
    if (names.size() > Chain::kMostSteps) return ListsDoNotFit();
    for (const absl::string_view name : names) {
      ChainStep& step = steps.emplace_back();
      step.op = static_cast<ChainStep::Op>(std::ranges::find(kChainOps, name, &OpId::name) -
                                           kChainOps.begin());
      if (step.op != ChainStep::Op::kActivation) continue;
      const auto* kind = std::ranges::find(Activation::kNames, name);
      if (kind == Activation::kNames.end())
        return Unsupported("the step ", Quoted(name), " is not supported");
      step.activation.kind = static_cast<Activation::Kind>(kind - Activation::kNames.begin());
    }
    return absl::OkStatus();
  }
};

// Each step's a and b.
struct StepOperandsCodec {
  using Stored = Dims;

  static Stored Encode(const std::vector<ChainStep>& steps) {
    Stored operands;
    for (const ChainStep& step : steps) operands.insert(operands.end(), {step.a, step.b});
    return operands;
  }
  static absl::Status Decode(const Stored& operands, std::vector<ChainStep>& steps) {
    if (operands.size() != 2 * steps.size()) return ListsDoNotFit();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!std::in_range<int>(operands[i])) return UnknownOperand(i / 2, operands[i]);
      (i % 2 == 0 ? steps[i / 2].a : steps[i / 2].b) = static_cast<int>(operands[i]);
    }
    return absl::OkStatus();
  }
};

// Each step's alpha and beta.
struct StepNumbersCodec {
  using Stored = std::vector<float>;

  static Stored Encode(const std::vector<ChainStep>& steps) {
    Stored numbers;
    for (const ChainStep& step : steps)
      numbers.insert(numbers.end(), {step.activation.alpha, step.activation.beta});
    return numbers;
  }
  static absl::Status Decode(const Stored& numbers, std::vector<ChainStep>& steps) {
    if (numbers.size() != 2 * steps.size()) return ListsDoNotFit();
    for (size_t i = 0; i < steps.size(); ++i) {
      steps[i].activation.alpha = numbers[2 * i];
      steps[i].activation.beta = numbers[2 * i + 1];
    }
    return absl::OkStatus();
  }
};

absl::Status InferChain(Inference& node) {
  const std::vector<ChainStep>& steps = node.params<Chain>().steps;
  if (steps.empty() || steps.size() > Chain::kMostSteps ||
      node.node().inputs.size() > Chain::kMostInputs)
    return ListsDoNotFit();
  for (int64_t i = 0; i < std::ssize(steps); ++i) {
    for (const int operand : {steps[i].a, steps[i].b}) {
      if (operand < 0 || operand >= node.input_count() + i) return UnknownOperand(i, operand);
    }
  }
  return InferBroadcast(node);
}

}  // namespace

OpId ChainStep::id() const {
  return op == Op::kActivation ? OpId() : kChainOps[static_cast<int>(op)];
}

absl::string_view ChainStep::name() const {
  return op == Op::kActivation ? Activation::kNames[static_cast<int>(activation.kind)]
                               : id().name();
}

std::optional<ChainStep::Op> Chain::StepFor(OpId op) {
  const auto* found = std::ranges::find(kChainOps, op);
  if (found == kChainOps.end()) return std::nullopt;
  return static_cast<ChainStep::Op>(found - kChainOps.begin());
}

void Chain::Describe(Fields& fields) {
  fields.Require<StepNamesCodec>("steps", steps);
  fields.Require<StepOperandsCodec>("operands", steps);
  fields.Require<StepNumbersCodec>("parameters", steps);
}

std::optional<Chain> Chain::Of(const Node& node) {
  const auto is_float32 = [](const Value* v) { return !v || v->type.element == DataType::kF32; };
  if (!node.op->elementwise || node.output()->rank() < 0 || !is_float32(node.output()) ||
      !std::ranges::all_of(node.inputs, is_float32)) {
    return std::nullopt;
  }
  if (const Chain* chain = node.As(op::kElementwiseChain)) return *chain;
  if (const std::optional<ChainStep::Op> op = StepFor(node.op->id)) {
    const ChainStep step{*op, 0, static_cast<int>(node.inputs.size()) - 1};
    if (step.b != (step.is_binary() ? 1 : 0)) return std::nullopt;
    return Chain{{step}};
  }
  if (node.op->as_activation != nullptr) {
    if (const std::optional<Activation> activation = node.op->as_activation(node)) {
      return Chain{{{.activation = *activation}}};
    }
  }
  if (const Value* exponent = node.Is(op::kPow) ? node.input(1) : nullptr;
      exponent && exponent->constant && exponent->constant.count() == 1 &&
      exponent->rank() <= node.input(0)->rank() &&
      exponent->constant.Load().Read<double>()[0] == 2) {
    return Chain{{{ChainStep::Op::kMul}}};
  }
  return std::nullopt;
}

namespace {

// The inputs that reach a divisor, a root or a logarithm.
uint32_t AmplifiedByChain(const Node& node) {
  using enum ChainStep::Op;
  const std::vector<ChainStep>& steps = node.params.Get<Chain>().steps;
  // A bit for each operand: the node's inputs, then the steps' results.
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
  OpDef& op = ops.emplace_back(ElementwiseOp(op::kElementwiseChain, "F* -> F"));
  op.infer = InferChain;
  op.amplified_inputs = AmplifiedByChain;
  op.main_op = [](const Problem& problem) {
    return std::string(problem.params.Get<Chain>().steps.front().name());
  };
  op.operations = [](const Problem& problem) {
    return static_cast<double>(problem.output().count()) *
           static_cast<double>(problem.params.Get<Chain>().steps.size());
  };
}

}  // namespace strop
