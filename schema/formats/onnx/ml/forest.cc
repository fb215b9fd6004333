#include "schema/formats/onnx/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace strop::onnx {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kNoBound = std::numeric_limits<double>::quiet_NaN();

Tensor Int32List(const std::vector<int32_t>& numbers) {
  return Tensor::Of<int32_t>({std::ssize(numbers)}, numbers);
}

}  // namespace

int32_t Forest::AddLeaf() {
  nodes_.emplace_back();
  return static_cast<int32_t>(nodes_.size() - 1);
}

double Forest::Beyond(double number, double infinity) const {
  if (number == infinity) return kNoBound;
  if (type_ == DataType::kF64) return std::nextafter(number, infinity);
  return std::nextafter(static_cast<float>(number), static_cast<float>(infinity));
}

void Forest::Compare(int32_t node, Comparison comparison, double threshold, const Branch& branch) {
  if (comparison == Comparison::kEqual) {
    Search(RouteNan(node, branch), {threshold}, branch);
    return;
  }
  if (comparison == Comparison::kUnequal) {
    nodes_[node] = {threshold, threshold, branch.feature, branch.if_false, branch.if_true};
    return;
  }
  if (std::isnan(threshold)) {
    nodes_[RouteNan(node, branch)] = {kNoBound, 0, branch.feature, branch.if_true, branch.if_false};
    return;
  }
  bool is_below = comparison == Comparison::kLessOrEqual || comparison == Comparison::kLess;
  bool is_strict = comparison == Comparison::kLess || comparison == Comparison::kGreater;
  Split split{.feature = branch.feature, .inside = branch.if_true, .outside = branch.if_false};
  if (branch.nan_is_true) {
    // NaN is outside every range, so the range must hold the numbers that fail the test.
    is_below = !is_below;
    is_strict = !is_strict;
    std::swap(split.inside, split.outside);
  }
  const double far_end = is_below ? -kUnbounded : kUnbounded;
  const double near_end = is_strict ? Beyond(threshold, far_end) : threshold;
  split.low = is_below ? far_end : near_end;
  split.high = is_below ? near_end : far_end;
  nodes_[node] = split;
}

void Forest::TestMembership(int32_t node, Numbers members, const Branch& branch) {
  std::ranges::sort(members);
  if (members.empty()) members = {kNoBound};
  Search(RouteNan(node, branch), members, branch);
}

int32_t Forest::RouteNan(int32_t node, const Branch& branch) {
  if (!branch.nan_is_true) return node;
  const int32_t rest = AddLeaf();
  nodes_[node] = {-kUnbounded, kUnbounded, branch.feature, rest, branch.if_true};
  return rest;
}

void Forest::Search(int32_t node, absl::Span<const double> members, const Branch& branch) {
  const auto lower = members.first((members.size() + 1) / 2);
  const auto upper = members.subspan(lower.size());
  const int32_t inside = lower.size() == 1 ? branch.if_true : AddLeaf();
  const int32_t outside = upper.empty() ? branch.if_false : AddLeaf();
  nodes_[node] = {lower.front(), lower.back(), branch.feature, inside, outside};
  if (lower.size() > 1) Search(inside, lower, branch);
  if (!upper.empty()) Search(outside, upper, branch);
}

void Forest::ShortenChains() {
  const auto count = static_cast<int32_t>(nodes_.size());
  std::vector<int32_t> parents(count);
  for (const int32_t root : roots_) ++parents[root];
  for (const Split& split : nodes_) {
    if (split.is_leaf()) continue;
    ++parents[split.inside];
    ++parents[split.outside];
  }
  // Whether a node is the next link after its only parent.
  std::vector<bool> continues(count);
  for (const Split& split : nodes_) {
    if (split.low != split.high || parents[split.outside] != 1) continue;
    const Split& next = nodes_[split.outside];
    continues[split.outside] =
        next.low == next.high && next.feature == split.feature && next.inside == split.inside;
  }
  for (int32_t first = 0; first < count; ++first) {
    Split link = nodes_[first];
    if (link.is_leaf() || continues[first] || !continues[link.outside]) continue;
    Numbers members = {link.low};
    while (continues[link.outside]) {
      link = nodes_[link.outside];
      members.push_back(link.low);
    }
    TestMembership(first, std::move(members), {link.feature, link.inside, link.outside, false});
  }
}

void Forest::AddWeight(int32_t node, int32_t target, double weight) {
  if (!nodes_[node].is_leaf()) return;
  weights_.push_back({weight, target, nodes_[node].last_weight});
  nodes_[node].last_weight = static_cast<int32_t>(weights_.size() - 1);
}

// Gives each node a slot after those of all its parents, depth first. A split's children have two
// slots side by side. A child with several parents lies in one such slot, and the others jump to
// it.
class Forest::Packer {
 public:
  explicit Packer(const Forest& forest) : forest_(forest), visits_(forest.nodes_.size()) {}

  absl::Status AddTree(int32_t root) {
    const int32_t tree = static_cast<int32_t>(tree_starts_.size()) - 1;
    int64_t unplaced = CountParents(root, tree);
    std::vector<int32_t> ready;
    if (visits_[root].parents == 0) ready.push_back(Place(root));
    for (; !ready.empty(); --unplaced) {
      const int32_t slot = ready.back();
      ready.pop_back();
      const Split& split = forest_.nodes_[slots_[slot].node];
      if (split.is_leaf()) continue;
      const int32_t pair = Place(split.outside);
      Place(split.inside);
      slots_[slot].next = pair - slot;
      for (const int32_t child : {pair, pair + 1}) Arrive(child, ready);
    }
    if (unplaced > 0) return Invalid("tree ", tree, " has a cycle");
    tree_starts_.push_back(static_cast<int32_t>(slots_.size()));
    // A node needs two slots, unless trees share it: each then gets a copy.
    constexpr size_t kMostSlotsPerNode = 16;
    constexpr size_t kMostSlots = 1 << 29;
    if (slots_.size() > kMostSlotsPerNode * (visits_.size() + forest_.roots_.size())) {
      return Unsupported("the trees share too many of their nodes");
    }
    if (slots_.size() > kMostSlots) return Unsupported("the trees have too many nodes");
    return absl::OkStatus();
  }

  template <typename T>
  TreeEnsembleParams Finish(int32_t targets) const {
    TreeEnsembleParams params{.features = 1, .targets = targets};
    params.nodes = Tensor::Allocate(DataTypeOf<T>(), {std::ssize(slots_), kTreeNodeWidth<T>});
    auto* packed = params.nodes.mutable_data<TreeNode<T>>();
    std::vector<int32_t> weight_starts = {0};
    std::vector<int32_t> weight_targets;
    std::vector<T> weights;
    for (const Slot& slot : slots_) {
      // A jump is a split whose range is empty.
      const Split split = slot.node == kNone ? Split() : forest_.nodes_[slot.node];
      *packed++ = {static_cast<T>(split.low), static_cast<T>(split.high), split.feature, slot.next};
      params.features = std::max(params.features, split.feature + 1);
      for (int32_t i = split.last_weight; i != kNone; i = forest_.weights_[i].previous) {
        weight_targets.push_back(forest_.weights_[i].target);
        weights.push_back(static_cast<T>(forest_.weights_[i].value));
      }
      std::reverse(weight_targets.begin() + weight_starts.back(), weight_targets.end());
      std::reverse(weights.begin() + weight_starts.back(), weights.end());
      weight_starts.push_back(static_cast<int32_t>(weights.size()));
    }
    params.tree_starts = Int32List(tree_starts_);
    params.weight_starts = Int32List(weight_starts);
    params.weight_targets = Int32List(weight_targets);
    params.weights = Tensor::Of<T>({std::ssize(weights)}, weights);
    return params;
  }

 private:
  struct Slot {
    // kNone for a jump.
    int32_t node;
    // As in TreeNode. A jump that waits for its node holds the previous one that does.
    int32_t next = 0;
  };
  // What the present tree has found out about a node.
  struct Visit {
    int32_t tree = kNone;
    // Those that have not reached it yet.
    int32_t parents = 0;
    int32_t last_jump = kNone;
  };

  // Returns how many nodes the root leads to.
  int64_t CountParents(int32_t root, int32_t tree) {
    int64_t count = 0;
    visits_[root] = {tree};
    for (std::vector<int32_t> open = {root}; !open.empty(); ++count) {
      const Split& split = forest_.nodes_[open.back()];
      open.pop_back();
      if (split.is_leaf()) continue;
      for (const int32_t child : {split.outside, split.inside}) {
        if (visits_[child].tree != tree) {
          visits_[child] = {tree};
          open.push_back(child);
        }
        ++visits_[child].parents;
      }
    }
    return count;
  }

  int32_t Place(int32_t node) {
    slots_.push_back({node});
    return static_cast<int32_t>(slots_.size() - 1);
  }

  // A child stays in the slot that its last parent gave it. Its earlier slots become jumps.
  void Arrive(int32_t slot, std::vector<int32_t>& ready) {
    Visit& visit = visits_[slots_[slot].node];
    if (--visit.parents > 0) {
      slots_[slot] = {kNone, std::exchange(visit.last_jump, slot)};
      return;
    }
    for (int32_t jump = visit.last_jump; jump != kNone;) {
      jump = std::exchange(slots_[jump].next, slot - jump);
    }
    ready.push_back(slot);
  }

  const Forest& forest_;
  std::vector<Visit> visits_;
  std::vector<Slot> slots_;
  std::vector<int32_t> tree_starts_ = {0};
};

absl::StatusOr<TreeEnsembleParams> Forest::Pack(int32_t targets) const {
  Packer packer(*this);
  for (const int32_t root : roots_) STROP_RETURN_IF_ERROR(packer.AddTree(root));
  return type_ == DataType::kF64 ? packer.Finish<double>(targets) : packer.Finish<float>(targets);
}

}  // namespace strop::onnx
