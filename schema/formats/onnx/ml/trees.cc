// Tree ensembles: the graph's operator aggregates the leaves' weights, and other operators do the
// rest. ONNX Runtime keeps track of which targets a row's leaves have given a weight, and much of
// what it does next depends on that.
#include "schema/ops/trees.h"

#include <algorithm>
#include <limits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/ml/scores.h"
#include "schema/formats/onnx/ml/tree_attributes.h"
#include "schema/ops/ops.h"
#include "schema/support/hash_table.h"

namespace strop::onnx {
namespace {

// In the order of ONNX's numbers for them.
enum class AggregateFunction : uint8_t { kAverage, kSum, kMin, kMax };

// Thresholds are compared and weights are added in float32, unless anything is in float64.
DataType TypeOfTrees(const NodeImport& node) {
  const bool has_doubles = std::ranges::any_of(node.tensors, [](const auto& attribute) {
    return attribute.second.type() == DataType::kF64;
  });
  return has_doubles || node.input(0)->type.element == DataType::kF64 ? DataType::kF64
                                                                      : DataType::kF32;
}

absl::Span<const int32_t> TargetsOfWeights(const TreeEnsembleParams& trees) {
  return {trees.weight_targets.data<int32_t>(), static_cast<size_t>(trees.weight_targets.count())};
}

// The targets that every row gives a weight, because all the leaves of some tree do.
template <typename T>
HashSet<int32_t> AlwaysWeighted(const TreeEnsembleParams& trees) {
  struct Tally {
    int32_t leaves = 0;
    int32_t last_leaf = -1;
  };
  const auto* starts = trees.tree_starts.data<int32_t>();
  const auto* weight_starts = trees.weight_starts.data<int32_t>();
  HashSet<int32_t> always;
  for (int64_t tree = 0; tree < trees.tree_count() && std::ssize(always) < trees.targets; ++tree) {
    HashMap<int32_t, Tally> tallies;
    int32_t leaves = 0;
    for (int32_t node = starts[tree]; node < starts[tree + 1]; ++node) {
      if (trees.nodes.data<TreeNode<T>>()[node].next == 0) ++leaves;
      for (int32_t i = weight_starts[node]; i < weight_starts[node + 1]; ++i) {
        Tally& tally = tallies[TargetsOfWeights(trees)[i]];
        if (std::exchange(tally.last_leaf, node) != node) ++tally.leaves;
      }
    }
    for (const auto& [target, tally] : tallies) {
      if (tally.leaves == leaves) always.insert(target);
    }
  }
  return always;
}

// Whether a row has given a target a weight. With real exporters that is the same for all rows.
struct Weighted {
  bool always = false;
  // Null if `always` is the answer.
  Value* mask = nullptr;

  bool never() const { return !always && mask == nullptr; }
  Value* Choose(Decomposer& builder, Value* if_so, Value* if_not) const {
    if (mask != nullptr) return builder.Add(op::kWhere, {mask, if_so, if_not});
    return always ? if_so : if_not;
  }
};

class TreeScores {
 public:
  TreeScores(Decomposer& builder, Value* rows, TreeEnsembleParams trees)
      : builder_(builder),
        rows_(rows),
        trees_(std::move(trees)),
        always_(rows->type.element == DataType::kF64 ? AlwaysWeighted<double>(trees_)
                                                     : AlwaysWeighted<float>(trees_)),
        totals_(builder.Add(op::kTreeEnsemble, {rows}, trees_)) {}

  Value* totals() const { return totals_; }
  Value* Total(int32_t target) { return Column(totals_, target); }

  Weighted AllWeighted() {
    if (std::ssize(always_) == trees_.targets) return {.always = true};
    return {.mask = Mask()};
  }
  Weighted IsWeighted(int32_t target) {
    if (always_.contains(target)) return {.always = true};
    if (std::ranges::count(TargetsOfWeights(trees_), target) == 0) return {};
    return {.mask = Column(Mask(), target)};
  }

 private:
  Value* Column(Value* matrix, int32_t target) {
    if (trees_.targets == 1) return matrix;
    return builder_.Slice(matrix, 1, builder_.Ints({target}), builder_.Ints({target + 1}));
  }

  // The same trees count the weights.
  Value* Mask() {
    if (mask_ != nullptr) return mask_;
    TreeEnsembleParams counting = trees_;
    counting.aggregate = TreeEnsembleParams::Aggregate::kSum;
    counting.weights = NumbersAs(trees_.weights.type(), Numbers(trees_.weights.count(), 1));
    Value* counts = builder_.Add(op::kTreeEnsemble, {rows_}, counting);
    return mask_ = builder_.Add(op::kGreater, {counts, builder_.Like(counts, 0)});
  }

  Decomposer& builder_;
  Value* rows_;
  TreeEnsembleParams trees_;
  HashSet<int32_t> always_;
  Value* totals_;
  Value* mask_ = nullptr;
};

Value* PlusBase(Decomposer& builder, Value* totals, const Numbers& base) {
  if (std::ranges::all_of(base, [](double x) { return x == 0; })) return totals;
  return builder.Plus(totals, builder.AddConstant(NumbersAs(totals->type.element, base)));
}

// A target without a weight is 0, whatever its base value.
Value* Regression(Decomposer& builder, Value* rows, TreeEnsembleParams trees,
                  AggregateFunction function, const Numbers& base) {
  if (function == AggregateFunction::kMin) trees.aggregate = TreeEnsembleParams::Aggregate::kMin;
  if (function == AggregateFunction::kMax) trees.aggregate = TreeEnsembleParams::Aggregate::kMax;
  TreeScores scores(builder, rows, trees);
  Value* totals = scores.totals();
  if (function == AggregateFunction::kAverage) {
    totals = builder.Add(op::kDiv,
                         {totals, builder.Like(totals, static_cast<double>(trees.tree_count()))});
  }
  return scores.AllWeighted().Choose(builder, PlusBase(builder, totals, base),
                                     builder.Like(totals, 0));
}

struct TreeClassifier {
  Value* rows;
  TreeEnsembleParams trees;
  Dims labels;
  Numbers base;
  PostTransform transform;
};

// A class with neither a weight nor a base value cannot win.
std::vector<Value*> ClassifyAmongMany(Decomposer& builder, const TreeClassifier& model) {
  TreeScores scores(builder, model.rows, model.trees);
  Value* totals = PlusBase(builder, scores.totals(), model.base);
  const Weighted weighted = model.base.empty() ? scores.AllWeighted() : Weighted{.always = true};
  Value* candidates = weighted.Choose(
      builder, totals, builder.Like(totals, -std::numeric_limits<double>::infinity()));
  return {LabelOfLargest(builder, candidates, model.labels),
          Transformed(builder, builder.Cast(totals, DataType::kF32), std::ssize(model.labels),
                      model.transform)};
}

// Exporters give weights to class 0 only, and mean them for class 1: as probabilities if none is
// negative, and else as margins. The other cases are ONNX Runtime's, odd as they are.
absl::StatusOr<std::vector<Value*>> ClassifyBetweenTwo(Decomposer& builder, TreeClassifier model) {
  const absl::Span<const int32_t> targets = TargetsOfWeights(model.trees);
  const auto for_second = std::ranges::count(targets, 1);
  const bool has_one_class = for_second == 0 || for_second == std::ssize(targets);
  const bool is_probability = has_one_class && std::ranges::none_of(model.trees.weights.ToDoubles(),
                                                                    [](double x) { return x < 0; });
  if (for_second == 0) model.trees.targets = 1;
  TreeScores scores(builder, model.rows, model.trees);
  const Weighted has_first = scores.IsWeighted(0);
  const Weighted has_second = scores.IsWeighted(1);
  const auto plus_base = [&](size_t i) {
    return i < model.base.size() ? PlusBase(builder, scores.Total(0), {model.base[i]})
                                 : scores.Total(0);
  };
  Value* zero = builder.Add(
      op::kExpand, {builder.Like(model.rows, 0), builder.Add(op::kShape, {scores.Total(0)})});
  Value* first = plus_base(0);
  Value* second = has_second.never() ? zero : scores.Total(1);
  const bool has_two_bases = model.base.size() == 2;
  if (has_two_bases) {
    second = has_second.Choose(builder, plus_base(1), zero);
    first = has_second.Choose(builder, builder.Add(op::kNeg, {second}), first);
  }
  first = has_first.Choose(builder, first, zero);

  Value* label =
      LabelByThreshold(builder, has_second.Choose(builder, second, first), is_probability ? 0.5 : 0,
                       has_one_class ? model.labels : Dims{0, 1});
  Value* both =
      Transformed(builder, builder.Cast(builder.Concat({first, second}, 1), DataType::kF32), 2,
                  model.transform);
  if (!has_two_bases && !has_second.always) {
    STROP_ASSIGN_OR_RETURN(Value * from_first,
                           ScoresOfBothClasses(builder, first, is_probability, model.transform));
    both = has_second.Choose(builder, both, builder.Cast(from_first, DataType::kF32));
  }
  return std::vector{label, both};
}

}  // namespace

absl::Status ImportTreeEnsembleClassifier(NodeImport& node) {
  const DataType type = TypeOfTrees(node);
  TreeClassifier model{};
  STROP_ASSIGN_OR_RETURN(model.labels, TakeClassLabels(node, "classlabels_int64s"));
  const int64_t classes = std::ssize(model.labels);
  STROP_ASSIGN_OR_RETURN(model.base, TakeNumbers(node, "base_values"));
  if (model.base.size() > (classes == 2 ? 1 : 0)) {
    STROP_RETURN_IF_ERROR(CheckLength("base_values", model.base.size(), classes));
  }
  STROP_ASSIGN_OR_RETURN(model.transform, TakePostTransform(node));
  STROP_ASSIGN_OR_RETURN(model.trees, TakeTreesWithIds(node, "class", type, classes));
  STROP_ASSIGN_OR_RETURN(model.rows, InputRows(node, type));
  Decomposer& builder = node.builder;
  if (classes > 2) {
    node.outputs = ClassifyAmongMany(builder, model);
  } else if (classes == 2) {
    STROP_ASSIGN_OR_RETURN(node.outputs, ClassifyBetweenTwo(builder, model));
  } else {
    Value* score =
        Regression(builder, model.rows, model.trees, AggregateFunction::kSum, model.base);
    node.outputs = {LabelByThreshold(builder, score, 0, {0, 1}),
                    Transformed(builder, builder.Cast(score, DataType::kF32), 1, model.transform)};
  }
  return absl::OkStatus();
}

absl::Status ImportTreeEnsembleRegressor(NodeImport& node) {
  const DataType type = TypeOfTrees(node);
  STROP_ASSIGN_OR_RETURN(const int64_t targets, node.CountOf("n_targets"));
  STROP_ASSIGN_OR_RETURN(const Numbers base, TakeNumbers(node, "base_values"));
  if (!base.empty()) STROP_RETURN_IF_ERROR(CheckLength("base_values", base.size(), targets));
  STROP_ASSIGN_OR_RETURN(const size_t function, TakeChoice(node, "aggregate_function", "SUM",
                                                           {"AVERAGE", "SUM", "MIN", "MAX"}));
  STROP_ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(node));
  STROP_ASSIGN_OR_RETURN(const auto trees, TakeTreesWithIds(node, "target", type, targets));
  STROP_ASSIGN_OR_RETURN(Value * rows, InputRows(node, type));
  Decomposer& builder = node.builder;
  Value* scores = Regression(builder, rows, trees, static_cast<AggregateFunction>(function), base);
  return node.Yield(Transformed(builder, builder.Cast(scores, DataType::kF32), targets, transform));
}

absl::Status ImportTreeEnsemble(NodeImport& node) {
  const DataType type = TypeOfTrees(node);
  STROP_ASSIGN_OR_RETURN(const int64_t targets, node.CountOf("n_targets"));
  STROP_ASSIGN_OR_RETURN(const int64_t function, node.TakeOr<int64_t>("aggregate_function", 1));
  if (function < 0 || function > static_cast<int64_t>(AggregateFunction::kMax)) {
    return Invalid("aggregate_function is ", function, ", not 0 to 3");
  }
  // The specification has SOFTMAX as 1 and LOGISTIC as 2, and ONNX Runtime the reverse.
  STROP_ASSIGN_OR_RETURN(const int64_t transform, node.TakeOr<int64_t>("post_transform", 0));
  if (transform < 0 || transform > static_cast<int64_t>(PostTransform::kProbit)) {
    return Invalid("post_transform is ", transform, ", not 0 to 4");
  }
  STROP_ASSIGN_OR_RETURN(const auto trees, TakeTreesWithPlaces(node, type, targets));
  STROP_ASSIGN_OR_RETURN(Value * rows, InputRows(node, type));
  Decomposer& builder = node.builder;
  Value* scores = Regression(builder, rows, trees, static_cast<AggregateFunction>(function), {});
  scores = Transformed(builder, scores, targets, static_cast<PostTransform>(transform));
  return node.Yield(builder.Cast(scores, node.input(0)->type.element));
}

}  // namespace strop::onnx
