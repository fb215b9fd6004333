#include <algorithm>

#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

// The constant second input of a Reshape from `input` to `target`, if there is one.
std::optional<Dims> SpellShape(const Value& input, const Shape& target) {
  constexpr int64_t kCopy = 0;
  constexpr int64_t kRest = -1;
  Dims copying;
  Dims inferring;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    const Dim& size = target[axis];
    if (size == 0) return std::nullopt;
    const bool same = axis < input.rank() && (*input.type.shape)[axis] == size;
    copying.push_back(size.is_constant() ? size.value() : same ? kCopy : kRest);
    inferring.push_back(size.is_constant() ? size.value() : kRest);
  }
  // The two do not mix: if a copied size is 0 at run time, the rest cannot be inferred.
  if (std::ranges::count(copying, kRest) == 0) return copying;
  if (std::ranges::count(inferring, kRest) == 1) return inferring;
  return std::nullopt;
}

// reshape(reshape(x)) = Reshape(x, constant), and likewise Reshape(x, computed shape)
void MergeReshapeChain(Node& node, Patch& patch) {
  if (!node.op->reshapes || !node.output()->type.shape) return;
  Value* input = node.input(0);
  const bool chained = input->producer != nullptr && input->producer->op->reshapes;
  const bool computed = node.input(1) != nullptr && !node.input(1)->constant;
  if (!chained && !computed) return;
  if (chained) input = input->producer->input(0);
  // A shape that only the run can tell may also turn out invalid, which must still be an error.
  if (computed && !node.input(1)->elements) return;
  if (const std::optional<Dims> shape = SpellShape(*input, *node.output()->type.shape)) {
    patch.Replace(patch.Add("Reshape", {input, patch.Ints(*shape)}));
  }
}

}  // namespace

Pass MergeReshapesPass() {
  return {"merge-reshapes", "reshapes merged or given a constant shape", {MergeReshapeChain}};
}

}  // namespace strop
