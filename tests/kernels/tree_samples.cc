#include <algorithm>
#include <limits>

#include "schema/ops/trees.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

template <typename T>
Sample TreeSample(Random& random) {
  constexpr T kEmpty = std::numeric_limits<T>::quiet_NaN();
  TreeEnsembleParams params{
      .aggregate = static_cast<TreeEnsembleParams::Aggregate>(random.Int(0, 2)),
      // Wide rows make short blocks.
      .features = static_cast<int32_t>(random.Chance(0.1) ? 5000 : random.Int(1, 6)),
      .targets = static_cast<int32_t>(random.Int(1, 4))};
  std::vector<TreeNode<T>> nodes;
  std::vector<int32_t> tree_starts = {0};
  std::vector<int32_t> weight_starts = {0};
  std::vector<int32_t> weight_targets;
  for (int64_t trees = random.Int(1, 20); trees > 0; --trees) {
    for (int64_t after = random.Int(0, 30); after >= 0; --after) {
      if (after >= 2 && random.Chance(0.7)) {
        nodes.push_back({static_cast<T>(random.Real(-1, 0)), static_cast<T>(random.Real(-0.2, 1)),
                         static_cast<int32_t>(random.Int(0, params.features - 1)),
                         static_cast<int32_t>(random.Int(1, (after + 1) / 2))});
      } else {
        nodes.push_back({kEmpty, 0, 0, 0});
        for (int64_t count = random.Int(0, 3); count > 0; --count) {
          weight_targets.push_back(static_cast<int32_t>(random.Int(0, params.targets - 1)));
        }
      }
      weight_starts.push_back(static_cast<int32_t>(weight_targets.size()));
    }
    tree_starts.push_back(static_cast<int32_t>(nodes.size()));
  }
  const auto list = [](const std::vector<int32_t>& numbers) {
    return Tensor::Of<int32_t>({std::ssize(numbers)}, numbers);
  };
  params.nodes = Tensor::Allocate(DataTypeOf<T>(), {std::ssize(nodes), kTreeNodeWidth<T>});
  std::ranges::copy(nodes, params.nodes.mutable_data<TreeNode<T>>());
  params.tree_starts = list(tree_starts);
  params.weight_starts = list(weight_starts);
  params.weight_targets = list(weight_targets);
  params.weights = random.Uniform({std::ssize(weight_targets)}, -1, 1, DataTypeOf<T>());

  Tensor x = random.Uniform({random.Int(1, 25), params.features + random.Int(0, 2)}, -1, 1,
                            DataTypeOf<T>());
  x.mutable_data<T>()[random.Int(0, x.count() - 1)] = kEmpty;
  // The order of the sums is part of the operator: a tied vote depends on it.
  return {.inputs = {x}, .attrs = AttributesOf(params), .tolerance = 0};
}

}  // namespace

void AddTreeSampler(Samplers& samplers) {
  samplers["TreeEnsemble"] = [](Random& random) {
    return random.Chance() ? TreeSample<float>(random) : TreeSample<double>(random);
  };
}

}  // namespace strop
