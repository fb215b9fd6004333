#include "schema/ops/trees.h"

#include <bit>

#include "schema/graph/problem.h"
#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Span<const int32_t> Int32sOf(const Tensor& list) {
  return {list.data<int32_t>(), static_cast<size_t>(list.count())};
}

// Whether the list cuts `total` things into runs of at least `shortest`.
bool CutsIntoRuns(const Tensor& starts, int64_t total, int64_t shortest) {
  if (starts.type() != DataType::kI32 || starts.count() == 0) return false;
  int64_t last = -shortest;
  for (const int32_t start : Int32sOf(starts)) {
    if (start < last + shortest) return false;
    last = start;
  }
  return Int32sOf(starts).front() == 0 && last == total;
}

// Rows move only forwards and stay in their tree, so a row's time is linear in the nodes.
template <typename T>
absl::Status CheckTrees(const TreeEnsembleParams& params) {
  const int64_t count = params.nodes.count() / kTreeNodeWidth<T>;
  if (params.nodes.type() != DataTypeOf<T>() || !CutsIntoRuns(params.tree_starts, count, 1)) {
    return Invalid("the nodes do not match tree_starts or the input's type");
  }
  if (params.weights.type() != DataTypeOf<T>() || params.weight_starts.count() != count + 1 ||
      !CutsIntoRuns(params.weight_starts, params.weights.count(), 0) ||
      params.weight_targets.type() != DataType::kI32 ||
      params.weight_targets.count() != params.weights.count()) {
    return Invalid("the weights do not match weight_starts, weight_targets or the input's type");
  }
  for (const int32_t target : Int32sOf(params.weight_targets)) {
    if (target < 0 || target >= params.targets) return Invalid("a weight's target is out of range");
  }
  const auto* tree_end = params.tree_starts.data<int32_t>();
  for (int64_t i = 0; i < count; ++i) {
    if (i == *tree_end) ++tree_end;
    const TreeNode<T>& node = params.nodes.data<TreeNode<T>>()[i];
    const int may_be_inside = node.low <= node.high ? 1 : 0;
    if (node.feature < 0 || node.feature >= params.features || node.next < may_be_inside ||
        i + node.next + may_be_inside >= *tree_end) {
      return Invalid("the feature or the children of tree node ", i, " are out of range");
    }
  }
  return absl::OkStatus();
}

absl::Status InferTreeEnsemble(Inference& node) {
  const auto& params = node.params<TreeEnsembleParams>();
  if (!node.is_binding()) {
    if (params.features < 1 || params.targets < 1) return Invalid("it has no features or targets");
    STROP_RETURN_IF_ERROR(node.type() == DataType::kF64 ? CheckTrees<double>(params)
                                                        : CheckTrees<float>(params));
    if (SizeOf(node.type()) < sizeof(float)) return Invalid("the input must be float32 or float64");
  }
  const Shape& x = node.shape();
  STROP_RETURN_IF_ERROR(CheckShape(x, {Dim::Unknown(), Dim::Unknown()}, "the input"));
  if (x[1].is_constant() && x[1].value() < params.features) {
    return Invalid("the input has ", x[1].value(), " features, and the trees read ",
                   params.features);
  }
  node.SetShape({x[0], params.targets});
  return absl::OkStatus();
}

double TreeEnsembleOperations(const Problem& problem) {
  return static_cast<double>(problem.output().dims[0]) *
         static_cast<double>(StepsPerRow(problem.params.Get<TreeEnsembleParams>()));
}

}  // namespace

int64_t StepsPerRow(const TreeEnsembleParams& params) {
  const int64_t trees = params.tree_count();
  const auto nodes = static_cast<uint64_t>(params.weight_starts.count());
  // As if the trees were balanced, and of one size.
  return trees * static_cast<int64_t>(std::bit_width(nodes / std::max<uint64_t>(trees, 1)));
}

void DefineTreeEnsembleOp(OpList& ops) {
  ops.push_back({.id = op::kTreeEnsemble,
                 .signature = "F -> F",
                 .infer = InferTreeEnsemble,
                 .operations = TreeEnsembleOperations,
                 .amplified_inputs = TheseInputs<1>});
}

}  // namespace strop
