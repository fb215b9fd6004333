// Decomposes the com.microsoft operators that ONNX Runtime's transformer optimizer saves for T5 and
// for diffusion models. It has kernels for them only on GPUs.
#include <algorithm>
#include <cmath>

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

constexpr float kGroupNormEpsilon = 1e-5F;

Value* ImageWithChannelsFirst(Decomposer& builder, Value* x) {
  return builder.Transpose(x, {0, 3, 1, 2});
}
Value* ImageWithChannelsLast(Decomposer& builder, Value* x) {
  return builder.Transpose(x, {0, 2, 3, 1});
}

// T5's bucket for each distance up to `farthest`. Half of them hold one distance each, and the rest
// grow geometrically.
Dims BucketsByDistance(int64_t buckets, int64_t farthest) {
  // Powers of two lie exactly on the edges of buckets.
  constexpr double kAgainstRounding = 1e-9;
  const int64_t exact = buckets / 2;
  const auto log_ratio = [&](int64_t distance) {
    return std::log(static_cast<double>(distance) / static_cast<double>(exact));
  };
  Dims table = AllAxes(exact);
  for (int64_t distance = exact; distance <= farthest; ++distance) {
    const double steps =
        log_ratio(distance) / log_ratio(farthest) * static_cast<double>(buckets - exact);
    table.push_back(std::min(exact + static_cast<int64_t>(steps + kAgainstRounding), buckets - 1));
  }
  return table;
}

}  // namespace

absl::Status ImportBiasAdd(NodeImport& node) {
  Decomposer& builder = node.builder;
  return node.Yield(builder.Plus(builder.Plus(node.input(0), node.input(1)), node.input(2)));
}

absl::Status ImportBiasSplitGelu(NodeImport& node) {
  Decomposer& builder = node.builder;
  const std::vector<Value*> halves = builder.AddWithOutputs(
      2, op::kSplit, {builder.Plus(node.input(0), node.input(1))}, {.axis = -1, .num_outputs = 2});
  return node.Yield(builder.Add(op::kMul, {halves[0], builder.Add(op::kGelu, {halves[1]})}));
}

absl::Status ImportNhwcConv(NodeImport& node) {
  Decomposer& builder = node.builder;
  Value* y =
      node.AddWithAttributes(op::kConv, {ImageWithChannelsFirst(builder, node.input(0)),
                                         ImageWithChannelsFirst(builder, node.input(kWeightsInput)),
                                         node.input(kBiasInput)});
  return node.Yield(ImageWithChannelsLast(builder, y));
}

// Also GroupNorm, which has no skip and no bias.
absl::Status ImportSkipGroupNorm(NodeImport& node) {
  enum : uint8_t { kX, kGamma, kBeta, kSkip, kBias };
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t groups, node.CountOf("groups"));
  STROP_ASSIGN_OR_RETURN(const float epsilon, node.TakeOr<float>("epsilon", kGroupNormEpsilon));
  STROP_ASSIGN_OR_RETURN(const int64_t is_last, node.TakeOr<int64_t>("channels_last", 1));
  STROP_ASSIGN_OR_RETURN(const int64_t activation, node.TakeOr<int64_t>("activation", 0));
  if (activation != 0 && activation != 1)
    return Invalid("activation is ", activation, ", not 0 or 1");
  Value* sum = node.input(kX);
  if (Value* skip = node.input(kSkip)) {
    if (is_last == 0) return Unsupported("a skip needs channels_last");
    STROP_RETURN_IF_ERROR(CheckRank(skip, "the skip", 2, 4));
    if (skip->rank() == 2) skip = builder.Unsqueeze(skip, {1, 2});
    sum = builder.Plus(builder.Plus(sum, skip), node.input(kBias));
  }
  // Gamma and beta may be float32 beside halves.
  Value* x = builder.Widened(is_last != 0 ? ImageWithChannelsFirst(builder, sum) : sum);
  Value* y =
      builder.Add(op::kGroupNormalization,
                  {x, builder.Widened(node.input(kGamma)), builder.Widened(node.input(kBeta))},
                  {.norm = {.epsilon = epsilon}, .num_groups = groups});
  if (activation == 1) y = builder.Add(op::kSwish, {y});
  y = builder.Cast(y, sum->type.element);
  node.outputs = {is_last != 0 ? ImageWithChannelsLast(builder, y) : y};
  if (node.input(kSkip) != nullptr) node.outputs.push_back(sum);
  return absl::OkStatus();
}

// The table has the shape [buckets, heads], but its numbers are those of its transpose.
absl::Status ImportRelativePositionBias(NodeImport& node) {
  constexpr int64_t kFarthestSupported = 1 << 16;
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t farthest, node.CountOf("max_distance"));
  STROP_ASSIGN_OR_RETURN(const int64_t both_ways, node.TakeOr<int64_t>("is_bidirectional", 0));
  const std::optional<Dims> dims = node.input(0)->dims();
  if (!dims || dims->size() != 2) return Unsupported("the table must be a matrix of a fixed shape");
  const int64_t buckets = both_ways != 0 ? dims->front() / 2 : dims->front();
  if (buckets < 2 || farthest <= buckets / 2 || farthest > kFarthestSupported) {
    return Unsupported("max_distance is ", farthest, ", with ", dims->front(), " buckets");
  }
  const auto places = [&](int input) {
    return builder.Iota(builder.Reshape(node.input(input), {1}));
  };
  const auto number = [&](int64_t value) { return builder.Ints({value}); };
  Value* behind = builder.Add(op::kSub, {builder.Unsqueeze(places(1), {1}), places(2)});
  Value* distance = both_ways != 0 ? builder.Add(op::kAbs, {behind}) : behind;
  Value* bucket =
      builder.Add(op::kGather, {builder.Ints(BucketsByDistance(buckets, farthest)),
                                builder.Add(op::kClip, {distance, number(0), number(farthest)})});
  if (both_ways != 0) {
    Value* is_ahead = builder.Add(op::kLess, {behind, number(0)});
    bucket = builder.Plus(bucket, builder.Add(op::kWhere, {is_ahead, number(buckets), number(0)}));
  }
  Value* by_head = builder.Reshape(node.input(0), {1, dims->back(), dims->front()});
  return node.Yield(builder.Add(op::kGather, {by_head, bucket}, {.axis = 2}));
}

}  // namespace strop::onnx
