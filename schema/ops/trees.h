// An ensemble of decision trees:
//
//   TreeEnsemble(x [rows, columns]) -> [rows, targets]
//
// Each row goes down each tree to a leaf, whose weights are aggregated into their targets. That
// happens in the order of the trees and in the type of x, which is float32 or float64.
//
// The trees are parameters and not inputs. So the shape rule can check them, and nothing that
// rounds weights can move a threshold.
#pragma once

#include <algorithm>
#include <limits>

#include "schema/graph/op_def.h"

namespace strop {

// Every comparison is stored as a range, so that kernels need only one. Files hold these bytes.
template <typename T>
struct TreeNode {
  T low;
  T high;
  int32_t feature;
  // How many nodes further on a row goes if its feature is outside the range, as NaN always is. One
  // that is inside goes to the node after that. A leaf has 0 and an empty range, so rows stay on
  // it.
  int32_t next;

  const TreeNode* Step(const T* row) const {
    const T x = row[feature];
    // Without `&&`, which would be a branch that no CPU can predict.
    return this + (next + (static_cast<int>(x >= low) & static_cast<int>(x <= high)));
  }
};

// How many numbers of type T take the room of a node.
template <typename T>
inline constexpr int64_t kTreeNodeWidth = sizeof(TreeNode<T>) / sizeof(T);

struct TreeEnsembleParams {
  enum class Aggregate : uint8_t { kSum, kMin, kMax };

  Aggregate aggregate = Aggregate::kSum;
  // x must have at least this many columns.
  int32_t features = 0;
  int32_t targets = 0;
  // Of the type of x, with a TreeNode in each row.
  Tensor nodes;
  // int32. Tree i has the nodes from entry i up to entry i + 1, and the first of them is its root.
  Tensor tree_starts;
  // int32. Likewise, the entries of the next two that belong to each node.
  Tensor weight_starts;
  // int32.
  Tensor weight_targets;
  // Of the type of x.
  Tensor weights;

  int64_t tree_count() const { return tree_starts.count() - 1; }

  // The result for a target that gets no weight.
  template <typename T>
  T Initial() const {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    if (aggregate == Aggregate::kSum) return 0;
    return aggregate == Aggregate::kMin ? kInfinity : -kInfinity;
  }
  template <typename T>
  static T Aggregated(Aggregate aggregate, T total, T weight) {
    if (aggregate == Aggregate::kSum) return total + weight;
    return aggregate == Aggregate::kMin ? std::min(total, weight) : std::max(total, weight);
  }

  void Describe(Fields& fields) {
    static constexpr absl::string_view kAggregateNames[] = {"sum", "min", "max"};
    fields.OneOf("aggregate", aggregate, kAggregateNames);
    fields.Require("features", features);
    fields.Require("targets", targets);
    fields.Require("nodes", nodes);
    fields.Require("tree_starts", tree_starts);
    fields.Require("weight_starts", weight_starts);
    fields.Require("weight_targets", weight_targets);
    fields.Require("weights", weights);
  }
};

namespace op {
inline constexpr Op<TreeEnsembleParams> kTreeEnsemble("TreeEnsemble");
}  // namespace op

// About how many nodes a row visits, in all trees together. Each step counts as one operation.
int64_t StepsPerRow(const TreeEnsembleParams& params);
inline constexpr int64_t kInstructionsPerTreeStep = 16;

}  // namespace strop
