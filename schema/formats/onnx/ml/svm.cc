// Support vector machines, as libsvm trains them. A classifier has a machine for each pair of
// classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
#include <algorithm>
#include <memory>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/ml/scores.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// exp(-gamma |x - v|^2), with the distance as |x|^2 - 2 x.v + |v|^2, which is a GEMM. Those terms
// cancel, so the origin moves to the vectors' mean, and float64 takes over if they are still large.
absl::StatusOr<Value*> RadialBasis(Decomposer& builder, Value* rows, Numbers vectors, int64_t count,
                                   double gamma) {
  // The result's relative error is a few times the type's precision, times gamma |v|^2.
  constexpr double kLargestExponentInFloat32 = 8;
  const size_t features = vectors.size() / count;
  Numbers mean(features);
  for (size_t i = 0; i < vectors.size(); ++i) mean[i % features] += vectors[i];
  for (double& sum : mean) sum = static_cast<float>(sum / static_cast<double>(count));
  Numbers exponents(count);
  for (size_t i = 0; i < vectors.size(); ++i) {
    const double centred = vectors[i] - mean[i % features];
    exponents[i / features] -= gamma * centred * centred;
    vectors[i] = 2 * gamma * centred;
  }
  const bool needs_doubles =
      std::ranges::any_of(exponents, [](double x) { return x < -kLargestExponentInFloat32; });
  const DataType type = needs_doubles ? DataType::kF64 : DataType::kF32;

  STROP_ASSIGN_OR_RETURN(Value * x, WithColumns(builder, rows, std::ssize(mean)));
  x = builder.Add(op::kSub, {builder.Cast(x, type), builder.AddConstant(NumbersAs(type, mean))});
  STROP_ASSIGN_OR_RETURN(Value * products,
                         LinearScores(builder, x, "support_vectors", vectors, count, exponents));
  Value* squares = builder.Add(op::kReduceSumSquare, {x, builder.Ints({1})});
  Value* exponent =
      builder.Add(op::kSub, {products, builder.Add(op::kMul, {squares, builder.Like(x, gamma)})});
  return builder.Add(op::kExp, {builder.Cast(exponent, DataType::kF32)});
}

// The kernel function of each row with each of the `count` support vectors.
absl::StatusOr<Value*> KernelValues(NodeImport& node, Value* rows, int64_t count) {
  enum : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };
  STROP_ASSIGN_OR_RETURN(const size_t kind, TakeChoice(node, "kernel_type", "LINEAR",
                                                       {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  STROP_ASSIGN_OR_RETURN(Numbers parameters, TakeNumbers(node, "kernel_params"));
  if (parameters.empty()) parameters = {0, 0, 0};
  STROP_RETURN_IF_ERROR(CheckLength("kernel_params", parameters.size(), 3));
  const double gamma = parameters[0];
  const double offset = parameters[1];
  const double degree = parameters[2];
  STROP_ASSIGN_OR_RETURN(Numbers vectors, TakeNumbers(node, "support_vectors"));
  STROP_RETURN_IF_ERROR(CheckRows("support_vectors", vectors, count));

  Decomposer& builder = node.builder;
  if (kind == kRadial) return RadialBasis(builder, rows, std::move(vectors), count, gamma);
  STROP_ASSIGN_OR_RETURN(Value * x,
                         LinearScores(builder, rows, "support_vectors", vectors, count, {}));
  if (kind == kLinear) return x;
  x = builder.Plus(builder.Add(op::kMul, {x, builder.Like(x, gamma)}), builder.Like(x, offset));
  if (kind == kSigmoid) return builder.Add(op::kTanh, {x});
  return builder.Add(op::kPow, {x, builder.Like(x, degree)});
}

// [rows, pairs]. `weights` has a row for each opponent of a vector's class, and a column for each
// vector. A pair's score is the sum of both classes' parts.
absl::StatusOr<Value*> PairScores(Decomposer& builder, Value* kernel_values, DimSpan counts,
                                  const Numbers& weights, const Numbers& bias) {
  const int64_t opponents = std::ssize(counts) - 1;
  if (opponents == 1) return LinearScores(builder, kernel_values, "coefficients", weights, 1, bias);
  Value* table = builder.AddConstant(
      NumbersAs(DataType::kF32, {opponents, std::ssize(weights) / opponents}, weights));
  std::vector<Value*> parts;
  Dims of_first;
  Dims of_second;
  for (int64_t i = 0, start = 0; i <= opponents; start += counts[i++]) {
    const auto of_class = [&](Value* matrix) {
      return builder.Slice(matrix, 1, builder.Ints({start}), builder.Ints({start + counts[i]}));
    };
    parts.push_back(
        builder.Add(op::kGemm, {of_class(kernel_values), of_class(table)}, {.trans_b = true}));
    for (int64_t j = i + 1; j <= opponents; ++j) {
      of_first.push_back(i * opponents + j - 1);
      of_second.push_back(j * opponents + i);
    }
  }
  Value* all = builder.Concat(std::move(parts), 1);
  Value* sums = builder.Plus(builder.Add(op::kGather, {all, builder.Ints(of_first)}, {.axis = 1}),
                             builder.Add(op::kGather, {all, builder.Ints(of_second)}, {.axis = 1}));
  return builder.Plus(sums, builder.AddConstant(NumbersAs(DataType::kF32, bias)));
}

// From the first class's share in each pair to [rows, i, j]: the share of i against j, or 0 where
// they are the same.
Value* SharesByClass(Decomposer& builder, Value* shares, int64_t classes) {
  const int64_t pairs = classes * (classes - 1) / 2;
  std::vector<int64_t> places(classes * classes, 2 * pairs);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      places[i * classes + j] = pair;
      places[j * classes + i] = pairs + pair;
    }
  }
  Value* both =
      builder.Concat({shares, builder.Add(op::kSub, {builder.Like(shares, 1), shares})}, 1);
  return builder.Add(op::kGather,
                     {builder.Add(op::kPad, {both, builder.Ints({0, 0, 0, 1})}),
                      builder.AddConstant(Tensor::Of<int64_t>({classes, classes}, places))},
                     {.axis = 1});
}

// One sweep of coordinate descent on p'Qp, with p adding up to 1. Rows that have converged stay.
absl::StatusOr<std::shared_ptr<const Graph>> CouplingSweep(const std::string& name,
                                                           int64_t classes) {
  // libsvm's. It is loose, so the results depend on stopping just where libsvm does.
  const double tolerance = 0.005 / static_cast<double>(classes);
  auto body = std::make_shared<Graph>();
  STROP_RETURN_IF_ERROR(body->AddInput("iteration", {DataType::kI64, Shape()}).status());
  STROP_RETURN_IF_ERROR(body->AddInput("condition", {DataType::kBool, Shape()}).status());
  STROP_ASSIGN_OR_RETURN(Value * p,
                         body->AddInput("p", {DataType::kF32, Shape{Dim::Unknown(), classes}}));
  STROP_ASSIGN_OR_RETURN(
      Value * q, body->AddInput("Q", {DataType::kF32, Shape{Dim::Unknown(), classes, classes}}));
  Decomposer builder(*body);
  builder.SetOrigin(name);
  const auto times = [&](Value* a, Value* b) { return builder.Add(op::kMul, {a, b}); };
  const auto over = [&](Value* a, Value* b) { return builder.Add(op::kDiv, {a, b}); };
  Value* last = builder.Ints({-1});
  Value* qp =
      builder.Add(op::kReduceSum, {times(q, builder.Unsqueeze(p, {1})), last}, {.keepdims = false});
  const auto errors = [&] {
    return builder.Add(op::kSub, {builder.Add(op::kReduceSum, {times(p, qp), last}), qp});
  };
  Value* is_moving = builder.Add(
      op::kGreaterOrEqual, {builder.Add(op::kReduceMax, {builder.Add(op::kAbs, {errors()}), last}),
                            builder.Like(p, tolerance)});
  for (int64_t i = 0; i < classes; ++i) {
    const auto column = [&](Value* matrix) {
      return builder.Slice(matrix, 1, builder.Ints({i}), builder.Ints({i + 1}));
    };
    Numbers unit(classes);
    unit[i] = 1;
    Value* q_row = builder.Pick(q, 1, i);
    Value* step = builder.Add(
        op::kWhere, {is_moving, over(column(errors()), column(q_row)), builder.Like(p, 0)});
    Value* total = builder.Plus(step, builder.Like(p, 1));
    p = over(builder.Plus(p, times(step, builder.AddConstant(NumbersAs(DataType::kF32, unit)))),
             total);
    qp = over(builder.Plus(qp, times(step, q_row)), total);
  }
  Value* moving =
      builder.Add(op::kReduceSum, {builder.Cast(is_moving, DataType::kF32)}, {.keepdims = false});
  body->AddOutput("goes on", builder.Add(op::kGreater, {moving, builder.Like(moving, 0)}));
  body->AddOutput("next p", p);
  STROP_RETURN_IF_ERROR(builder.status());
  return body;
}

// Platt's sigmoid gives each pair's probabilities r, and Wu, Lin and Weng's pairwise coupling gives
// the classes'. They minimize p'Qp, where Q[i, j] = -r[i, j] r[j, i] and Q[i, i] = sum r[j, i]^2.
absl::StatusOr<Value*> CoupledProbabilities(NodeImport& node, Value* scores, int64_t classes) {
  constexpr double kLeastProbability = 1e-7;
  constexpr int kMostSweeps = 100;
  const size_t pairs = classes * (classes - 1) / 2;
  STROP_ASSIGN_OR_RETURN(const Numbers slopes, TakeNumbers(node, "prob_a", pairs));
  STROP_ASSIGN_OR_RETURN(const Numbers offsets, TakeNumbers(node, "prob_b", pairs));
  Decomposer& builder = node.builder;
  const auto constant = [&](DimSpan dims, const Numbers& numbers) {
    return builder.AddConstant(NumbersAs(DataType::kF32, dims, numbers));
  };
  Value* r = builder.Plus(builder.Add(op::kMul, {scores, constant({std::ssize(slopes)}, slopes)}),
                          constant({std::ssize(offsets)}, offsets));
  r = builder.Add(op::kClip,
                  {builder.Add(op::kSigmoid, {builder.Add(op::kNeg, {r})}),
                   builder.Like(r, kLeastProbability), builder.Like(r, 1 - kLeastProbability)});
  r = SharesByClass(builder, r, classes);

  Numbers identity(classes * classes);
  for (int64_t i = 0; i < classes; ++i) identity[i * classes + i] = 1;
  Value* diagonal =
      builder.Add(op::kMul, {builder.Add(op::kReduceSumSquare, {r, builder.Ints({1})}),
                             constant({classes, classes}, identity)});
  Value* q = builder.Add(op::kSub,
                         {diagonal, builder.Add(op::kMul, {r, builder.Transpose(r, {0, 2, 1})})});
  Value* even = builder.Add(op::kExpand, {builder.Like(r, 1 / static_cast<double>(classes)),
                                          builder.SizesOfAxes(r, 0, 2)});
  STROP_ASSIGN_OR_RETURN(const auto sweep, CouplingSweep(node.proto.name, classes));
  return builder.Add(
      op::kLoop,
      {builder.Scalar(DataType::kI64, kMostSweeps), builder.Scalar(DataType::kBool, 1), even, q},
      {.body = sweep, .carried = 1});
}

// Without support vectors there is a linear score for each class, and all share the first bias.
absl::Status ImportSvmWithoutVectors(NodeImport& node, Value* rows, const Dims& labels,
                                     PostTransform transform) {
  STROP_ASSIGN_OR_RETURN(const Numbers weights, TakeNumbers(node, "coefficients"));
  STROP_ASSIGN_OR_RETURN(const Numbers bias, TakeNumbers(node, "rho"));
  if (bias.empty()) return Invalid("rho is missing");
  Decomposer& builder = node.builder;
  const int64_t classes = std::ssize(labels);
  STROP_ASSIGN_OR_RETURN(Value * scores, LinearScores(builder, rows, "coefficients", weights,
                                                      classes, {bias.front()}));
  Value* label = LabelOfLargest(builder, scores, labels);
  if (classes == 2 && !node.attrs.Has("prob_a")) {
    // ONNX Runtime takes a high score of either class for the second.
    Value* best = builder.Add(op::kReduceMax, {scores, builder.Ints({1})}, {.keepdims = false});
    Value* is_high = std::ranges::all_of(weights, [](double x) { return x >= 0; })
                         ? builder.Add(op::kGreaterOrEqual, {best, builder.Like(best, 0.5)})
                         : builder.Add(op::kGreater, {best, builder.Like(best, 0)});
    label = builder.Add(op::kWhere, {is_high, builder.Ints({labels[1]}), label});
  }
  node.outputs = {label, Transformed(builder, scores, classes, transform)};
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportSvmClassifier(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Dims labels, TakeClassLabels(node, "classlabels_ints"));
  STROP_ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(node));
  STROP_ASSIGN_OR_RETURN(const Dims counts, TakeInts(node, "vectors_per_class"));
  STROP_ASSIGN_OR_RETURN(Value * rows, InputRows(node, DataType::kF32));
  if (std::ranges::all_of(counts, [](int64_t count) { return count == 0; })) {
    return ImportSvmWithoutVectors(node, rows, labels, transform);
  }
  const int64_t classes = std::ssize(labels);
  if (classes < 2) return Invalid("it has support vectors, and only one class");
  STROP_RETURN_IF_ERROR(CheckLength("vectors_per_class", counts.size(), classes));
  const int64_t pairs = classes * (classes - 1) / 2;
  STROP_ASSIGN_OR_RETURN(const Numbers bias, TakeNumbers(node, "rho", pairs));
  STROP_ASSIGN_OR_RETURN(const Numbers weights, TakeNumbers(node, "coefficients"));
  int64_t vectors = 0;
  for (const int64_t count : counts) {
    if (count < 0 || count > std::ssize(weights)) return Invalid("vectors_per_class holds ", count);
    vectors += count;
  }
  STROP_RETURN_IF_ERROR(CheckLength("coefficients", weights.size(), vectors * (classes - 1)));

  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(Value * kernel_values, KernelValues(node, rows, vectors));
  STROP_ASSIGN_OR_RETURN(Value * scores, PairScores(builder, kernel_values, counts, weights, bias));
  // The label goes by the pairs' votes, even where the probabilities say otherwise.
  Value* wins =
      builder.Cast(builder.Add(op::kGreater, {scores, builder.Like(scores, 0)}), DataType::kF32);
  Value* votes =
      builder.Add(op::kReduceSum, {SharesByClass(builder, wins, classes), builder.Ints({2})},
                  {.keepdims = false});
  if (node.attrs.Has("prob_a") || node.attrs.Has("prob_b")) {
    STROP_ASSIGN_OR_RETURN(scores, CoupledProbabilities(node, scores, classes));
    scores = Transformed(builder, scores, classes, transform);
  } else if (classes == 2) {
    STROP_ASSIGN_OR_RETURN(
        scores, ScoresOfBothClasses(builder, scores, transform != PostTransform::kNone, transform));
  } else {
    scores = Transformed(builder, scores, pairs, transform);
  }
  node.outputs = {LabelOfLargest(builder, votes, labels), scores};
  return absl::OkStatus();
}

absl::Status ImportSvmRegressor(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t vectors, node.TakeOr<int64_t>("n_supports", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t is_one_class, node.TakeOr<int64_t>("one_class", 0));
  STROP_ASSIGN_OR_RETURN(const Numbers weights, TakeNumbers(node, "coefficients"));
  STROP_ASSIGN_OR_RETURN(const Numbers bias, TakeNumbers(node, "rho", 1));
  // ONNX Runtime applies none.
  STROP_RETURN_IF_ERROR(TakePostTransform(node).status());
  STROP_ASSIGN_OR_RETURN(Value * x, InputRows(node, DataType::kF32));
  if (vectors < 0) return Invalid("n_supports is ", vectors);
  if (vectors > 0) {
    STROP_RETURN_IF_ERROR(CheckLength("coefficients", weights.size(), vectors));
    STROP_ASSIGN_OR_RETURN(x, KernelValues(node, x, vectors));
  }
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(x, LinearScores(builder, x, "coefficients", weights, 1, bias));
  if (is_one_class == 0) return node.Yield(x);
  return node.Yield(builder.Add(op::kWhere, {builder.Add(op::kGreater, {x, builder.Like(x, 0)}),
                                             builder.Like(x, 1), builder.Like(x, -1)}));
}

}  // namespace strop::onnx
