// Group norm as PyTorch exports it: an instance norm between two reshapes, then a gain and a shift.
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/movement/reshaping.h"

namespace strop {
namespace {

bool HasConstantScaleAndBias(const Node* norm) {
  return norm != nullptr && norm->input(1)->constant && norm->input(2)->constant;
}

Value* AddChannelList(const std::vector<double>& values, Patch& patch) {
  return patch.AddConstant(
      Tensor::Of({std::ssize(values)}, std::vector<float>(values.begin(), values.end())));
}

// Reshape(InstanceNormalization(Reshape(x, [batch, groups, -1])), shape of x) =
// GroupNormalization(x)
void RecognizeGroupNorm(Node& node, Patch& patch) {
  if (!node.Is(op::kReshape) || !MakesFloat32(node)) return;
  Node* norm = ProducedBy(node.input(0), op::kInstanceNormalization);
  Node* grouping =
      HasConstantScaleAndBias(norm) ? ProducedBy(norm->input(0), op::kReshape) : nullptr;
  if (grouping == nullptr || grouping->output()->rank() < 2) return;
  Value* x = grouping->input(0);
  if (x->rank() < 2 || !ProvablySameShape(x, node.output())) return;
  const Dim& batch = (*x->type.shape)[0];
  const Dim& channels = (*x->type.shape)[1];
  const int64_t groups = norm->input(1)->constant.count();
  if (batch.is_unknown() || batch != (*grouping->output()->type.shape)[0] ||
      !channels.is_constant() || groups == 0 || channels.value() % groups != 0) {
    return patch.Decline("its groups are not whole channels of one image");
  }
  const auto by_channel = [&](const Value* by_group) {
    std::vector<double> values;
    for (const double value : by_group->constant.Load().ToDoubles()) {
      values.insert(values.end(), channels.value() / groups, value);
    }
    return AddChannelList(values, patch);
  };
  patch.Consume({norm, grouping});
  patch.Replace(patch.Add(op::kGroupNormalization,
                          {x, by_channel(norm->input(1)), by_channel(norm->input(2))},
                          {.norm = norm->params.Get<ChannelNormParams>(), .num_groups = groups}));
}

// norm(x, scale, bias) * c = norm(x, scale * c, bias * c), and + c goes into the bias
void AbsorbIntoGroupNorm(Node& node, Patch& patch) {
  if ((!node.Is(op::kMul) && !node.Is(op::kAdd)) || !MakesFloat32(node)) return;
  for (const Operands& operands : OperandsOf(node.output(), node.op->id)) {
    Node* norm = ProducedBy(operands.first, op::kGroupNormalization);
    if (!HasConstantScaleAndBias(norm) || operands.first->rank() < 2) continue;
    std::vector<double> scale = norm->input(1)->constant.Load().ToDoubles();
    std::vector<double> bias = norm->input(2)->constant.Load().ToDoubles();
    const auto numbers = PerChannel(operands.second, operands.first->rank(), 1, std::ssize(scale));
    if (!numbers) continue;
    const bool multiplies = node.Is(op::kMul);
    for (size_t i = 0; i < scale.size(); ++i) {
      if (multiplies) scale[i] *= (*numbers)[i];
      bias[i] = multiplies ? bias[i] * (*numbers)[i] : bias[i] + (*numbers)[i];
    }
    patch.Consume(norm);
    return patch.Replace(patch.Rebuild(
        *norm, {norm->input(0), AddChannelList(scale, patch), AddChannelList(bias, patch)},
        norm->params));
  }
}

}  // namespace

Pass RecognizeGroupNormPass() {
  return {"recognize-group-norm",
          "spelled-out group norms made one node",
          {RecognizeGroupNorm, AbsorbIntoGroupNorm}};
}

}  // namespace strop
