#include "optimizer/quantizer/unfuse.h"

#include "optimizer/passes/patch.h"
#include "schema/graph/copier.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

Value* AddActivationNode(const Activation& activation, Value* x, Builder& builder) {
  const auto& [kind, alpha, beta] = activation;
  switch (kind) {
    case Activation::Kind::kNone:
      return x;
    case Activation::Kind::kRelu:
      return builder.Add("Relu", {x});
    case Activation::Kind::kClip:
      return builder.Add(
          "Clip", {x, builder.Scalar(DataType::kF32, alpha), builder.Scalar(DataType::kF32, beta)});
    case Activation::Kind::kLeakyRelu:
      return builder.Add("LeakyRelu", {x}, {{"alpha", alpha}});
    case Activation::Kind::kElu:
      return builder.Add("Elu", {x}, {{"alpha", alpha}});
    case Activation::Kind::kHardSigmoid:
      return builder.Add("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
    case Activation::Kind::kHardSwish:
      return builder.Add("HardSwish", {x});
    case Activation::Kind::kSigmoid:
      return builder.Add("Sigmoid", {x});
    case Activation::Kind::kTanh:
      return builder.Add("Tanh", {x});
    case Activation::Kind::kSilu:
      return builder.Add("Swish", {x});
    case Activation::Kind::kGelu:
      return builder.Add("Gelu", {x});
    case Activation::Kind::kGeluTanh:
      return builder.Add("Gelu", {x}, {{"approximate", "tanh"}});
  }
  return x;
}

void SplitEpilogue(const Node& node, Patch& patch) {
  const Activation activation = Activation::From(node.attrs);
  Value* residual = node.input(kResidualInput);
  if (!activation && residual == nullptr) return;
  Attributes attrs = node.attrs;
  Activation().StoreIn(attrs);
  Value* result =
      patch.Add(node.op->name, {node.input(0), node.input(kWeightsInput), node.input(kBiasInput)},
                std::move(attrs));
  if (residual != nullptr) result = patch.Add("Add", {result, residual});
  patch.Replace(AddActivationNode(activation, result, patch));
}

void SplitChain(const Node& node, Patch& patch) {
  std::vector<Value*> operands = node.inputs;
  for (const ChainStep& step : Chain::From(node.attrs).steps) {
    Value* a = operands[step.a];
    operands.push_back(
        step.op == ChainStep::Op::kActivation
            ? AddActivationNode(step.activation, a, patch)
            : patch.Add(step.name(), {a, step.is_binary() ? operands[step.b] : nullptr}));
  }
  patch.Replace(operands.back());
}

}  // namespace

bool IsFunctionOfOneTensor(const Node& node) {
  if (!node.op->elementwise || node.outputs.size() != 1 ||
      node.output()->type.element != DataType::kF32) {
    return false;
  }
  const Value* tensor = nullptr;
  for (const Value* input : node.inputs) {
    if (input == nullptr) continue;
    if (input->type.element != DataType::kF32) return false;
    if (input->constant && input->constant.count() == 1) continue;
    if (input->constant || (tensor != nullptr && tensor != input)) return false;
    tensor = input;
  }
  return tensor != nullptr && tensor->rank() >= 0 && tensor->rank() == node.output()->rank();
}

absl::StatusOr<Graph> Unfuse(const Graph& graph) {
  STROP_ASSIGN_OR_RETURN(Graph copy, CopyGraph(graph));
  for (auto next = copy.nodes().begin(); next != copy.nodes().end();) {
    Node& node = *next++;
    Patch patch(copy, node);
    if (node.op->has_epilogue() && node.output()->type.element == DataType::kF32) {
      SplitEpilogue(node, patch);
    } else if (node.Is("ElementwiseChain") && !IsFunctionOfOneTensor(node)) {
      SplitChain(node, patch);
    }
    STROP_RETURN_IF_ERROR(patch.status());
    patch.Commit();
  }
  return copy;
}

}  // namespace strop
