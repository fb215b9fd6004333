#include "schema/formats/onnx/ml/tree_attributes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "schema/formats/onnx/ml/forest.h"
#include "schema/support/hash_table.h"

namespace strop::onnx {
namespace {

// The first six are those of Comparison. The last is LEAF up to opset 4, and BRANCH_MEMBER after.
constexpr absl::string_view kNodeModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                            "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
constexpr int64_t kLastNodeMode = std::size(kNodeModes) - 1;

// It keeps every count in a Forest within 32 bits.
absl::Status CheckTreeListLength(absl::string_view name, size_t length) {
  constexpr size_t kLongest = 1 << 27;
  if (length <= kLongest) return absl::OkStatus();
  return Unsupported(name, " has more entries than the limit of ", kLongest);
}

absl::StatusOr<int32_t> IndexBelow(absl::string_view name, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return static_cast<int32_t>(index);
  return Invalid(name, " holds ", index, ", which is not from 0 to ", count - 1);
}

// The lists with an entry for each node that both forms have.
struct BranchLists {
  static absl::StatusOr<BranchLists> Take(NodeImport& node) {
    BranchLists lists;
    STROP_ASSIGN_OR_RETURN(lists.features, TakeInts(node, "nodes_featureids"));
    const size_t count = lists.features.size();
    if (count == 0) return Invalid("nodes_featureids is missing");
    STROP_RETURN_IF_ERROR(CheckTreeListLength("nodes_featureids", count));
    STROP_ASSIGN_OR_RETURN(lists.if_true, TakeInts(node, "nodes_truenodeids", count));
    STROP_ASSIGN_OR_RETURN(lists.if_false, TakeInts(node, "nodes_falsenodeids", count));
    if (constexpr absl::string_view kName = "nodes_missing_value_tracks_true";
        node.attrs.Has(kName)) {
      STROP_ASSIGN_OR_RETURN(lists.nan_is_true, TakeInts(node, kName, count));
    }
    return lists;
  }

  absl::StatusOr<Forest::Branch> At(size_t i, int32_t true_child, int32_t false_child) const {
    STROP_ASSIGN_OR_RETURN(const int32_t feature, IndexBelow("nodes_featureids", features[i],
                                                             std::numeric_limits<int32_t>::max()));
    return Forest::Branch{feature, true_child, false_child,
                          !nan_is_true.empty() && nan_is_true[i] == 1};
  }

  Dims features;
  Dims if_true;
  Dims if_false;
  Dims nan_is_true;
};

// Finds a node's place in the lists by its tree's id and its own.
class NodeIds {
 public:
  // A tree's root is the first of its nodes.
  absl::Status Add(int64_t tree, int64_t id, int32_t place, Forest& forest) {
    const auto [found, is_new] = trees_.try_emplace(tree, Run{place, 0});
    if (is_new) forest.AddTree(place);
    Run& run = found->second;
    if (Lookup(run, tree, id) >= 0)
      return Invalid("tree ", tree, " has two nodes with the id ", id);
    if (id == run.length && place == run.first + run.length) {
      ++run.length;
    } else {
      others_[{tree, id}] = place;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int32_t> Find(absl::string_view name, int64_t tree, int64_t id) const {
    const auto found = trees_.find(tree);
    const int32_t place = found == trees_.end() ? -1 : Lookup(found->second, tree, id);
    if (place >= 0) return place;
    return Invalid(name, " names node ", id, " of tree ", tree, ", which does not exist");
  }

 private:
  // Most exporters number a tree's nodes in order from 0, and those need no entries of their own.
  struct Run {
    int32_t first;
    int32_t length;
  };

  int32_t Lookup(const Run& run, int64_t tree, int64_t id) const {
    if (id >= 0 && id < run.length) return run.first + static_cast<int32_t>(id);
    const auto found = others_.find({tree, id});
    return found == others_.end() ? -1 : found->second;
  }

  HashMap<int64_t, Run> trees_;
  HashMap<std::pair<int64_t, int64_t>, int32_t> others_;
};

absl::Status TakeWeightsWithIds(NodeImport& node, absl::string_view prefix, int64_t targets,
                                const NodeIds& ids, Forest& forest) {
  const std::string targets_name = absl::StrCat(prefix, "_ids");
  const std::string leaves_name = absl::StrCat(prefix, "_nodeids");
  STROP_ASSIGN_OR_RETURN(const Dims target_ids, TakeInts(node, targets_name));
  const size_t count = target_ids.size();
  STROP_RETURN_IF_ERROR(CheckTreeListLength(targets_name, count));
  STROP_ASSIGN_OR_RETURN(const Dims trees, TakeInts(node, absl::StrCat(prefix, "_treeids"), count));
  STROP_ASSIGN_OR_RETURN(const Dims leaves, TakeInts(node, leaves_name, count));
  STROP_ASSIGN_OR_RETURN(const Numbers weights,
                         TakeNumbers(node, absl::StrCat(prefix, "_weights"), count));
  for (size_t i = 0; i < count; ++i) {
    STROP_ASSIGN_OR_RETURN(const int32_t leaf, ids.Find(leaves_name, trees[i], leaves[i]));
    STROP_ASSIGN_OR_RETURN(const int32_t target, IndexBelow(targets_name, target_ids[i], targets));
    // With one target, ONNX Runtime reads only a leaf's first weight.
    if (targets > 1 || !forest.HasWeight(leaf)) forest.AddWeight(leaf, target, weights[i]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TreeEnsembleParams> TakeTreesWithIds(NodeImport& node, absl::string_view prefix,
                                                    DataType type, int64_t targets) {
  STROP_ASSIGN_OR_RETURN(const BranchLists lists, BranchLists::Take(node));
  const auto count = static_cast<int32_t>(lists.features.size());
  STROP_ASSIGN_OR_RETURN(const Dims trees, TakeInts(node, "nodes_treeids", count));
  STROP_ASSIGN_OR_RETURN(const Dims node_ids, TakeInts(node, "nodes_nodeids", count));
  STROP_ASSIGN_OR_RETURN(const Numbers thresholds, TakeNumbers(node, "nodes_values", count));
  STROP_ASSIGN_OR_RETURN(const auto modes,
                         node.TakeOr<std::vector<std::string>>("nodes_modes", {}));
  STROP_RETURN_IF_ERROR(CheckLength("nodes_modes", modes.size(), count));

  Forest forest(type, count);
  NodeIds ids;
  for (int32_t i = 0; i < count; ++i) {
    STROP_RETURN_IF_ERROR(ids.Add(trees[i], node_ids[i], i, forest));
  }
  for (int32_t i = 0; i < count; ++i) {
    STROP_ASSIGN_OR_RETURN(const size_t mode, ChoiceOf("a node's mode", modes[i], kNodeModes));
    if (mode == kLastNodeMode) continue;
    STROP_ASSIGN_OR_RETURN(const int32_t if_true,
                           ids.Find("nodes_truenodeids", trees[i], lists.if_true[i]));
    STROP_ASSIGN_OR_RETURN(const int32_t if_false,
                           ids.Find("nodes_falsenodeids", trees[i], lists.if_false[i]));
    STROP_ASSIGN_OR_RETURN(const Forest::Branch branch, lists.At(i, if_true, if_false));
    forest.Compare(i, static_cast<Comparison>(mode), thresholds[i], branch);
  }
  STROP_RETURN_IF_ERROR(TakeWeightsWithIds(node, prefix, targets, ids, forest));
  // And it counts a leaf without one as 0, which matters to a minimum or a maximum.
  for (int32_t i = 0; targets == 1 && i < count; ++i) {
    if (!forest.HasWeight(i)) forest.AddWeight(i, 0, 0);
  }
  forest.ShortenChains();
  return forest.Pack(static_cast<int32_t>(targets));
}

absl::StatusOr<TreeEnsembleParams> TakeTreesWithPlaces(NodeImport& node, DataType type,
                                                       int64_t targets) {
  STROP_ASSIGN_OR_RETURN(const BranchLists lists, BranchLists::Take(node));
  const auto count = static_cast<int32_t>(lists.features.size());
  STROP_ASSIGN_OR_RETURN(const Numbers modes, TakeNumbers(node, "nodes_modes", count));
  STROP_ASSIGN_OR_RETURN(const Numbers thresholds, TakeNumbers(node, "nodes_splits", count));
  STROP_ASSIGN_OR_RETURN(const Dims true_is_leaf, TakeInts(node, "nodes_trueleafs", count));
  STROP_ASSIGN_OR_RETURN(const Dims false_is_leaf, TakeInts(node, "nodes_falseleafs", count));
  STROP_ASSIGN_OR_RETURN(const Numbers members, TakeNumbers(node, "membership_values"));
  STROP_RETURN_IF_ERROR(CheckTreeListLength("membership_values", members.size()));
  STROP_ASSIGN_OR_RETURN(const Dims leaf_targets, TakeInts(node, "leaf_targetids"));
  STROP_ASSIGN_OR_RETURN(const Numbers weights,
                         TakeNumbers(node, "leaf_weights", leaf_targets.size()));
  STROP_ASSIGN_OR_RETURN(const Dims roots, TakeInts(node, "tree_roots"));
  if (roots.empty()) return Invalid("tree_roots is missing");

  Forest forest(type, count);
  const auto child = [&](absl::string_view name, int64_t place,
                         bool is_leaf) -> absl::StatusOr<int32_t> {
    if (!is_leaf) return IndexBelow(name, place, count);
    STROP_RETURN_IF_ERROR(IndexBelow(name, place, std::ssize(weights)).status());
    STROP_ASSIGN_OR_RETURN(const int32_t target,
                           IndexBelow("leaf_targetids", leaf_targets[place], targets));
    const int32_t leaf = forest.AddLeaf();
    forest.AddWeight(leaf, target, weights[place]);
    return leaf;
  };
  auto next_set = members.begin();
  for (int32_t i = 0; i < count; ++i) {
    STROP_ASSIGN_OR_RETURN(const int32_t if_true,
                           child("nodes_truenodeids", lists.if_true[i], true_is_leaf[i] != 0));
    STROP_ASSIGN_OR_RETURN(const int32_t if_false,
                           child("nodes_falsenodeids", lists.if_false[i], false_is_leaf[i] != 0));
    STROP_ASSIGN_OR_RETURN(const Forest::Branch branch, lists.At(i, if_true, if_false));
    if (modes[i] >= 0 && modes[i] < kLastNodeMode) {
      forest.Compare(i, static_cast<Comparison>(static_cast<int>(modes[i])), thresholds[i], branch);
      continue;
    }
    if (modes[i] != kLastNodeMode) return Invalid("nodes_modes holds ", modes[i], ", not 0 to 6");
    if (next_set == members.end()) return Invalid("membership_values has no set for node ", i);
    // A NaN ends each set, though the last needs none.
    const auto end = std::find_if(next_set, members.end(), [](double x) { return std::isnan(x); });
    forest.TestMembership(i, Numbers(next_set, end), branch);
    next_set = end == members.end() ? end : end + 1;
  }
  for (const int64_t place : roots) {
    STROP_ASSIGN_OR_RETURN(const int32_t root, IndexBelow("tree_roots", place, count));
    forest.AddTree(root);
  }
  return forest.Pack(static_cast<int32_t>(targets));
}

}  // namespace strop::onnx
