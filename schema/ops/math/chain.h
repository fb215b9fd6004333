// ElementwiseChain: several float32 elementwise operators as one node, which needs a single pass
// over memory. Every step's result is rounded to float32, as if it were a node of its own. The
// precision f16 also runs chains on halves, and a kernel may then round every step to those.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/ops/activation.h"

namespace strop {

struct ChainStep {
  // In the order of kChainOps. The last stands for every activation.
  enum class Op : uint8_t {
    kAdd,
    kSub,
    kMul,
    kDiv,
    kMin,
    kMax,
    kPRelu,
    kNeg,
    kAbs,
    kSqrt,
    kReciprocal,
    kExp,
    kLog,
    kErf,
    kSin,
    kCos,
    kActivation
  };

  Op op = Op::kActivation;
  // The operands, as indices into the node's inputs followed by the steps' results. A unary step
  // has a == b.
  int a = 0;
  int b = 0;
  Activation activation;

  // The operator that the step is. None for an activation.
  OpId id() const;
  bool is_binary() const { return op < Op::kNeg; }
  // As files store it: the ONNX operator, or one of Activation::kNames.
  absl::string_view name() const;
};

// The parameters of ElementwiseChain.
struct Chain {
  // A kernel keeps a piece of every input and every step's result in the L1 cache.
  static constexpr size_t kMostInputs = 8;
  static constexpr size_t kMostSteps = 16;

  // The last gives the output.
  std::vector<ChainStep> steps;

  // The node as a chain over its own inputs, if it is one or can be a step of one.
  static std::optional<Chain> Of(const Node& node);
  // The step that is this operator, unless it is an activation or cannot be a step.
  static std::optional<ChainStep::Op> StepFor(OpId op);

  void Describe(Fields& fields);
};

namespace op {
inline constexpr Op<Chain> kElementwiseChain("ElementwiseChain");
}  // namespace op

}  // namespace strop
