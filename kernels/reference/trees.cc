#include "schema/ops/trees.h"

#include <algorithm>

#include "kernels/reference/reference.h"
#include "kernels/reference/region_work.h"

namespace strop {
namespace {

template <typename T>
absl::Status WalkTrees(const KernelCall& call, Region rows) {
  const auto& params = call.params<TreeEnsembleParams>();
  const auto* nodes = params.nodes.data<TreeNode<T>>();
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    T* totals = call.Out<T>() + row * params.targets;
    std::fill_n(totals, params.targets, params.Initial<T>());
    for (int64_t tree = 0; tree < params.tree_count(); ++tree) {
      const TreeNode<T>* node = nodes + params.tree_starts.data<int32_t>()[tree];
      while (node->next != 0) node = node->Step(call.In<T>() + row * call.input().dims[1]);
      const int32_t* start = params.weight_starts.data<int32_t>() + (node - nodes);
      for (int32_t i = start[0]; i < start[1]; ++i) {
        T& total = totals[params.weight_targets.data<int32_t>()[i]];
        total =
            TreeEnsembleParams::Aggregated(params.aggregate, total, params.weights.data<T>()[i]);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status BindReferenceTrees(const Problem& problem, Binder& binder) {
  return BindWork(binder,
                  problem.input().type == DataType::kF64 ? WalkTrees<double> : WalkTrees<float>,
                  problem.output().dims[0], StepsPerRow(problem.params.Get<TreeEnsembleParams>()));
}

}  // namespace

void AddReferenceTreeEnsembleKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kTreeEnsemble, .bind = BindReferenceTrees});
}

}  // namespace strop
