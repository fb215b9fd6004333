// A step down a tree waits for two loads, and which way it goes cannot be predicted. So several
// walks, each of one row down one tree, advance side by side and without branches.
#include "schema/ops/trees.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"

namespace strop {
namespace {

// Enough to hide a step's latency. More would wait longer for the deepest of them.
constexpr int kWalks = 8;

template <typename T>
struct TreeWalks {
  // All the rows of a block go down a tree while that is in the cache.
  int64_t block_rows;

  void Run(const KernelCall& call, Region rows) const {
    const auto& params = call.params<TreeEnsembleParams>();
    const int64_t columns = call.input().dims[1];
    for (int64_t row = rows.begin; row < rows.end; row += block_rows) {
      RunBlock(params, call.In<T>() + row * columns, columns, std::min(block_rows, rows.end - row),
               call.Out<T>() + row * params.targets);
    }
  }

  // The walks are taken tree by tree, so each row gets its weights in the order of the trees.
  static void RunBlock(const TreeEnsembleParams& params, const T* x, int64_t columns, int64_t rows,
                       T* y) {
    const auto* nodes = params.nodes.data<TreeNode<T>>();
    const auto* root = params.tree_starts.data<int32_t>();
    const auto* weight_starts = params.weight_starts.data<int32_t>();
    const auto* weight_targets = params.weight_targets.data<int32_t>();
    const T* weights = params.weights.data<T>();
    const TreeEnsembleParams::Aggregate aggregate = params.aggregate;
    const int64_t targets = params.targets;
    std::fill_n(y, rows * targets, params.Initial<T>());

    const T* next_features = x;
    T* next_totals = y;
    for (int64_t left = rows * params.tree_count(); left > 0; left -= kWalks) {
      std::array<const TreeNode<T>*, kWalks> at;
      std::array<const T*, kWalks> features;
      std::array<T*, kWalks> totals;
#pragma GCC unroll 8
      for (int walk = 0; walk < kWalks; ++walk) {
        at[walk] = nodes + *root;
        features[walk] = next_features;
        totals[walk] = next_totals;
        // Spare walks repeat the last one.
        if (walk + 1 >= left) continue;
        next_features += columns;
        next_totals += targets;
        if (next_features == x + rows * columns) {
          next_features = x;
          next_totals = y;
          ++root;
        }
      }
      // A fold, since GCC would not unroll a loop here, and would keep the walks in memory.
      const auto step = [&]<size_t... kWalk>(std::index_sequence<kWalk...>) {
        return ((at[kWalk] = at[kWalk]->Step(features[kWalk]))->next | ...);
      };
      while (step(std::make_index_sequence<kWalks>()) != 0) {
      }
      for (int walk = 0; walk < std::min<int64_t>(left, kWalks); ++walk) {
        const int32_t* start = weight_starts + (at[walk] - nodes);
        for (int32_t i = start[0]; i < start[1]; ++i) {
          T& total = totals[walk][weight_targets[i]];
          total = TreeEnsembleParams::Aggregated(aggregate, total, weights[i]);
        }
      }
    }
  }
};

template <typename T>
void AddTreeWalks(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<TreeEnsembleParams>();
  // A block's features and totals take half of the cache, and leave the rest to the tree.
  const int64_t row_bytes = (int64_t{params.features} + params.targets) * sizeof(T);
  const int64_t block_rows =
      std::max<int64_t>(RatesOf(binder.target()).working_bytes / 2 / row_bytes, kWalks);
  binder.AddPhase<&TreeWalks<T>::Run>(binder.Keep(TreeWalks<T>{block_rows}),
                                      problem.output().dims[0],
                                      StepsPerRow(params) * kInstructionsPerTreeStep);
}

absl::Status BindTreeWalks(const Problem& problem, Binder& binder) {
  if (problem.input().type == DataType::kF64) {
    AddTreeWalks<double>(problem, binder);
  } else {
    AddTreeWalks<float>(problem, binder);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateTreeWalks(const Problem& problem, const Target& target) {
  return ScalarSeconds(problem.Operations() * kInstructionsPerTreeStep, target);
}

}  // namespace

void AddEigenTreeEnsembleKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kTreeEnsemble,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32, DataType::kF64},
                     .estimate = EstimateTreeWalks,
                     .bind = BindTreeWalks});
}

}  // namespace strop
