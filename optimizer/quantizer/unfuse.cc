#include "optimizer/quantizer/unfuse.h"

#include "optimizer/passes/match.h"
#include "optimizer/passes/patch.h"
#include "schema/graph/copier.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/squeeze_excite.h"

namespace strop {
namespace {

Value* AddActivationNode(const Activation& activation, Value* x, Builder& builder) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case Activation::Kind::kNone:
      return x;
    case Activation::Kind::kRelu:
      return builder.Add(op::kRelu, {x});
    case Activation::Kind::kClip:
      return builder.Add(op::kClip, {x, builder.Scalar(DataType::kF32, alpha),
                                     builder.Scalar(DataType::kF32, beta)});
    case Activation::Kind::kLeakyRelu:
      return builder.Add(op::kLeakyRelu, {x}, {.alpha = alpha});
    case Activation::Kind::kElu:
      return builder.Add(op::kElu, {x}, {.alpha = alpha});
    case Activation::Kind::kHardSigmoid:
      return builder.Add(op::kHardSigmoid, {x}, {.alpha = alpha, .beta = beta});
    case Activation::Kind::kHardSwish:
      return builder.Add(op::kHardSwish, {x});
    case Activation::Kind::kSigmoid:
      return builder.Add(op::kSigmoid, {x});
    case Activation::Kind::kTanh:
      return builder.Add(op::kTanh, {x});
    case Activation::Kind::kSilu:
      return builder.Add(op::kSwish, {x});
    case Activation::Kind::kGelu:
      return builder.Add(op::kGelu, {x});
    case Activation::Kind::kGeluTanh:
      return builder.Add(op::kGelu, {x}, {.approximate = GeluParams::Approximation::kTanh});
  }
  return x;
}

void SplitEpilogue(const Node& node, Patch& patch) {
  const Activation activation = node.params.Get<Activation>();
  Value* residual = node.input(kResidualInput);
  if (!activation && residual == nullptr) return;
  Params params = node.params;
  params.Edit<Activation>() = {};
  if (activation.has_slopes) params.Edit<ChannelSlopes>() = {};
  Value* result =
      patch.Add(node.op->id, InputsWith(node, kResidualInput, nullptr), std::move(params));
  if (residual != nullptr) result = patch.Add(op::kAdd, {result, residual});
  if (activation.has_slopes) {
    const std::vector<float>& slopes = node.params.Get<ChannelSlopes>().values;
    Dims dims(node.input(kWeightsInput)->rank() - 1, 1);
    dims[0] = std::ssize(slopes);
    result = patch.Add(op::kPRelu, {result, patch.AddConstant(Tensor::Of(dims, slopes))});
  }
  patch.Replace(AddActivationNode(activation, result, patch));
}

void SplitSqueezeExcite(const Node& node, Patch& patch) {
  const int64_t rank = node.input(0)->rank();
  Dims axes = AllAxes(rank);
  axes.erase(axes.begin(), axes.begin() + 2);
  Value* y = patch.Add(op::kReduceMean, {node.input(0), patch.Ints(axes)});
  for (const int layer : {0, 1}) {
    Value* filters = node.input(SqueezeExciteParams::WeightsInput(layer));
    if (const Constant& weights = filters->constant) {
      Dims dims = weights.dims();
      dims.resize(rank, 1);
      filters = patch.AddConstant(weights.Reshaped(dims));
    } else {
      filters = patch.Add(op::kUnsqueeze, {filters, patch.Ints(axes)});
    }
    y = patch.Add(op::kConv, {y, filters, node.input(SqueezeExciteParams::BiasInput(layer))});
    y = AddActivationNode(node.params.Get<SqueezeExciteParams>().activations[layer], y, patch);
  }
  patch.Replace(y);
}

void SplitChain(const Node& node, Patch& patch) {
  std::vector<Value*> operands = node.inputs;
  for (const ChainStep& step : node.params.Get<Chain>().steps) {
    Value* a = operands[step.a];
    operands.push_back(
        step.op == ChainStep::Op::kActivation
            ? AddActivationNode(step.activation, a, patch)
            : patch.Add(step.id(), {a, step.is_binary() ? operands[step.b] : nullptr}));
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
    } else if (node.Is(op::kSqueezeExcite) && MakesFloat32(node) && node.input(0)->rank() >= 0) {
      SplitSqueezeExcite(node, patch);
    } else if (node.Is(op::kElementwiseChain) && !IsFunctionOfOneTensor(node)) {
      SplitChain(node, patch);
    }
    STROP_RETURN_IF_ERROR(patch.status());
    patch.Commit();
  }
  return copy;
}

}  // namespace strop
