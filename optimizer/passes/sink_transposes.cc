// Transpose elimination: moves transposes towards the outputs until they cancel with their
// inverses. Models from TensorFlow have a pair around every convolution, which would block each
// fusion across it.
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"

namespace strop {
namespace {

bool IsOneElement(const Value& value) { return value.dims() && ElementCount(*value.dims()) == 1; }

// The permutation, if all of the node's data inputs but constants and scalars come from the same
// kind of Transpose.
std::optional<Dims> CommonPermutation(const Node& node) {
  std::optional<Dims> common;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr || !node.op->IsDataInput(i) || input->constant) continue;
    const std::optional<Dims> permutation = PermutationBehind(input);
    if (!permutation && node.op->elementwise && IsOneElement(*input)) continue;
    if (!permutation || (common && common != permutation)) return std::nullopt;
    common = permutation;
  }
  return common;
}

Value* Untransposed(Value* value, const Dims& permutation, Patch& patch) {
  if (!value->constant) return PermutationBehind(value) ? value->producer->input(0) : value;
  if (IsOneElement(*value)) return value;
  Dims dims = value->constant.dims();
  dims.insert(dims.begin(), permutation.size() - dims.size(), 1);
  return patch.Transpose(patch.AddConstant(value->constant.Reshaped(dims)), Inverse(permutation));
}

// op(Transpose(x, p), ...) = Transpose(op'(x, ...), p), where op' has its axes renamed
void SinkTransposeThrough(Node& node, Patch& patch) {
  if (!node.op->elementwise && !node.op->axes) return;
  const std::optional<Dims> permutation = CommonPermutation(node);
  const int64_t rank = node.output()->rank();
  if (!permutation || rank < 0 || rank > std::ssize(*permutation)) return;
  const std::optional<Dims> named = node.op->elementwise ? Dims{} : NamedAxes(node);
  if (!named) return;

  std::vector<Value*> inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr && node.op->IsDataInput(i)) {
      inputs[i] = Untransposed(inputs[i], *permutation, patch);
    }
  }
  RenamedAxes renamed{node.params};
  if (!node.op->elementwise) renamed = RenameAxes(node, *named, *permutation);
  if (renamed.axes_input) {
    inputs.resize(std::max<size_t>(inputs.size(), node.op->axes.input + 1));
    inputs[node.op->axes.input] = patch.AddConstant(renamed.axes_input);
  }
  const Dims after = rank < std::ssize(*permutation)
                         ? WithoutAxes(*permutation, Permuted(*permutation, *named))
                         : *permutation;
  std::vector<Value*> outputs = patch.Rebuild(node, std::move(inputs), std::move(renamed.params));
  for (Value*& output : outputs) output = patch.Transpose(output, after);
  patch.Replace(std::move(outputs));
}

}  // namespace

Pass SinkTransposesPass() {
  return {.name = "sink-transposes",
          .summary = "transposes merged or moved towards their inverses",
          .rules = {MergeTransposePair, SinkTransposeThrough},
          .is_local = true};
}

}  // namespace strop
