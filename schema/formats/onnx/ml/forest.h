// Decision trees as a file describes them, on their way to the layout of schema/ops/trees.h.
#pragma once

#include <limits>
#include <vector>

#include "schema/formats/onnx/ml/attributes.h"
#include "schema/ops/trees.h"

namespace strop::onnx {

// In the order of ONNX's numbers for them.
enum class Comparison : uint8_t {
  kLessOrEqual,
  kLess,
  kGreaterOrEqual,
  kGreater,
  kEqual,
  kUnequal
};

// Nodes may come in any order, and several may have the same child. The caller checks that the
// nodes, features and targets that it names are in range.
class Forest {
 public:
  struct Branch {
    int32_t feature;
    int32_t if_true;
    int32_t if_false;
    // Otherwise NaN goes where comparing it leads.
    bool nan_is_true;
  };

  // Starts with this many leaves. `type` is float32 or float64, and holds every threshold exactly.
  Forest(DataType type, size_t nodes) : type_(type), nodes_(nodes) {}

  int32_t AddLeaf();
  void AddTree(int32_t root) { roots_.push_back(root); }
  // These two turn a leaf into a split. No member is NaN.
  void Compare(int32_t node, Comparison comparison, double threshold, const Branch& branch);
  void TestMembership(int32_t node, Numbers members, const Branch& branch);
  // Has no effect on a split.
  void AddWeight(int32_t node, int32_t target, double weight);

  bool HasWeight(int32_t node) const { return nodes_[node].last_weight != kNone; }

  // LightGBM's exporter writes a set of categories as a chain of tests for equality. This turns
  // each such chain into a binary search.
  void ShortenChains();

  // Refuses a cycle. Takes time and memory linear in what was added.
  absl::StatusOr<TreeEnsembleParams> Pack(int32_t targets) const;

 private:
  class Packer;
  static constexpr int32_t kNone = -1;

  // As a TreeNode, it tests whether a feature is in a range.
  struct Split {
    double low = std::numeric_limits<double>::quiet_NaN();
    double high = 0;
    int32_t feature = 0;
    int32_t inside = kNone;
    int32_t outside = kNone;
    int32_t last_weight = kNone;

    bool is_leaf() const { return inside == kNone; }
  };
  struct Weight {
    double value;
    int32_t target;
    // Of the same leaf.
    int32_t previous;
  };

  // The nearest number of the forest's type on that side, or NaN if there is none.
  double Beyond(double number, double infinity) const;
  // Returns the node that the test of other numbers must go into.
  int32_t RouteNan(int32_t node, const Branch& branch);
  // `members` are sorted.
  void Search(int32_t node, absl::Span<const double> members, const Branch& branch);

  DataType type_;
  std::vector<Split> nodes_;
  std::vector<Weight> weights_;
  std::vector<int32_t> roots_;
};

}  // namespace strop::onnx
