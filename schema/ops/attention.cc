#include "schema/ops/attention.h"

#include <algorithm>
#include <limits>

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Converts between the stored order of the axes of q, k, v or the output, and [..., heads, rows,
// columns], either way.
template <typename List>
List InAttentionOrder(List axes, const AttentionParams& params, int bit) {
  const size_t rank = axes.size();
  if (params.IsInterleaved(bit)) std::swap(axes[rank - 3], axes[rank - 2]);
  if (params.IsTransposed(bit)) std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

// How many of the axes [heads, rows, columns] an input lacks.
int MissingAttentionAxes(int input) {
  return input == kAttentionSinksInput ? 2 : input >= kAttentionKeyCountsInput ? 3 : 0;
}

absl::Status CheckAttentionParams(const AttentionParams& params) {
  const int causal_scores = params.causal_fill.has_value() + params.causal_bias.has_value();
  if (causal_scores > (params.causal ? 1 : 0)) {
    return Invalid("causal_fill and causal_bias need causal, and exclude each other");
  }
  constexpr int64_t kKeysAndValues = 0b110;
  if ((params.transposed & (params.interleaved | ~kKeysAndValues)) != 0) {
    return Invalid("only keys and values that are not interleaved can be transposed");
  }
  if (!(params.softcap.value_or(1) > 0) || params.window.value_or(1) < 1) {
    return Invalid("the softcap and the window must be positive");
  }
  return absl::OkStatus();
}

// Stretches the shape of the scores to that of an optional input.
absl::Status BroadcastScores(const Inference& node, int input, Shape& scores) {
  Shape shape = node.shape(input);
  if (input >= kAttentionKeyCountsInput) {
    if (shape.empty()) return absl::OkStatus();
    shape.resize(shape.size() + MissingAttentionAxes(input), 1);
    return CheckBroadcastsTo(shape, scores,
                             input == kAttentionSinksInput ? "the sinks" : "the key positions");
  }
  if (input == kAttentionAttendsInput && !shape.empty() && Differ(shape.back(), 1)) {
    return Invalid("the flags ", ToString(shape), " are not one for each query");
  }
  if (node.has_input(kAttentionKeyCountsInput) && !shape.empty()) shape.back() = 1;
  absl::StatusOr<Shape> masked = Broadcast(scores, shape);
  if (!masked.ok()) return WithContext(masked.status(), "the mask");
  scores = *std::move(masked);
  return absl::OkStatus();
}

absl::Status InferAttention(Inference& node) {
  const auto& params = node.params<AttentionParams>();
  STROP_RETURN_IF_ERROR(CheckAttentionParams(params));
  Shape output;
  std::array<Dim, kAttentionMaskInput> heads;
  std::array<Dim, kAttentionMaskInput> rows;
  std::array<Dim, kAttentionMaskInput> columns;
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    const int64_t stacking = params.stacked && i > 0 ? 1 : 0;
    if (node.rank(i) - stacking < (params.IsInterleaved(i) || params.grouped ? 3 : 2)) {
      return Invalid("the shape ", ToString(node.shape(i)), " has too few axes");
    }
    Shape shape = InAttentionOrder(node.shape(i), params, i);
    if (stacking != 0 && Differ(shape.front(), 2)) {
      return Invalid("the cache ", ToString(node.shape(i)), " does not stack keys and values");
    }
    shape.erase(shape.begin(), shape.begin() + stacking);
    columns[i] = shape.back();
    rows[i] = shape[shape.size() - 2];
    shape.resize(shape.size() - 2);
    if (params.grouped) heads[i] = i == 0 ? shape.back() : std::exchange(shape.back(), 1);
    STROP_ASSIGN_OR_RETURN(output, Broadcast(output, shape));
  }
  output.insert(output.end(), {rows[0], rows[1]});
  for (int i = kAttentionMaskInput; i < kAttentionInputs; ++i) {
    if (node.has_input(i)) STROP_RETURN_IF_ERROR(BroadcastScores(node, i, output));
  }
  const bool groups_differ =
      params.grouped && heads[0].is_constant() && heads[1].is_constant() &&
      (heads[1].value() == 0 ? heads[0].value() : heads[0].value() % heads[1].value()) != 0;
  if (Differ(columns[0], columns[1]) || Differ(output.back(), rows[2]) || groups_differ ||
      Differ(heads[1], heads[2])) {
    return Invalid("the queries ", ToString(node.shape(0)), ", keys ", ToString(node.shape(1)),
                   " and values ", ToString(node.shape(2)), " do not fit together");
  }
  output.back() = columns[2];
  if (params.IsInterleaved(kInterleavedOutputBit) && output.size() < 3) {
    return Invalid("its output has no heads to interleave");
  }
  node.SetShape(InAttentionOrder(std::move(output), params, kInterleavedOutputBit));
  return absl::OkStatus();
}

// The sizes and strides of an operand, as [..., heads, rows, columns] of the output's rank. Every
// axis of size 1 has the stride 0.
struct AttentionAxes {
  Dims sizes;
  Dims strides;
  int64_t start = 0;

  // `bit` is -1 for an operand that is always in this order.
  AttentionAxes(const Problem& problem, const Operand& operand, int bit, int missing = 0)
      : sizes(operand.dims), strides(operand.layout.Strides(operand.dims)) {
    if (bit >= 0) {
      const auto& params = problem.params.Get<AttentionParams>();
      sizes = InAttentionOrder(sizes, params, bit);
      strides = InAttentionOrder(strides, params, bit);
      if (params.stacked && (bit == 1 || bit == 2)) {
        start = (bit - 1) * strides.front();
        sizes.erase(sizes.begin());
        strides.erase(strides.begin());
      }
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) strides[axis] *= sizes[axis] != 1 ? 1 : 0;
    // Heads always have an axis here.
    const int64_t rank = std::max<int64_t>(problem.output().rank(), 3);
    if (sizes.empty()) missing = 0;
    const int64_t leading = rank - missing - std::ssize(sizes);
    sizes.insert(sizes.begin(), leading, 1);
    strides.insert(strides.begin(), leading, 0);
    sizes.resize(rank, 1);
    strides.resize(rank, 0);
  }

  int64_t heads() const { return sizes[sizes.size() - 3]; }
  int64_t rows() const { return sizes[sizes.size() - 2]; }
  int64_t columns() const { return sizes.back(); }

  // For an operand that has a head for each member of a group of this size.
  AttentionShape::Strides InGroupsOf(int64_t group) const {
    const size_t row_axis = strides.size() - 2;
    AttentionShape::Strides grouped{.start = start,
                                    .member = strides[row_axis - 1],
                                    .row = strides[row_axis],
                                    .column = strides.back()};
    for (size_t axis = 0; axis < row_axis; ++axis) grouped.batch.push_back(strides[axis]);
    grouped.batch.back() *= group;
    return grouped;
  }
};

LaterKeys LaterKeysOf(const AttentionParams& params) {
  if (params.causal_fill) return LaterKeys::kFilled;
  if (params.causal_bias) return LaterKeys::kBiased;
  return params.causal ? LaterKeys::kLeftOut : LaterKeys::kSeen;
}

double AttentionOperations(const Problem& problem) {
  const AttentionShape shape = AttentionShape::Of(problem);
  return 2.0 * static_cast<double>(ElementCount(shape.batch) * shape.group * shape.queries) *
         static_cast<double>(shape.most_keys) *
         static_cast<double>(shape.depth + shape.value_depth);
}

}  // namespace

AttentionShape AttentionShape::Of(const Problem& problem) {
  const auto& params = problem.params.Get<AttentionParams>();
  const AttentionAxes k(problem, problem.input(1), 1);
  const AttentionAxes v(problem, problem.input(2), 2);
  const AttentionAxes y(problem, problem.output(), kInterleavedOutputBit);
  AttentionShape shape;
  for (size_t axis = 0; axis + 2 < y.sizes.size(); ++axis) shape.batch.push_back(y.sizes[axis]);
  shape.batch.back() = std::max({k.heads(), v.heads(), int64_t{1}});
  shape.group = y.heads() / shape.batch.back();
  shape.queries = y.rows();
  shape.keys = shape.most_keys = v.rows();
  shape.depth = k.columns();
  shape.value_depth = v.columns();
  shape.inputs[1] = k.InGroupsOf(1);
  shape.inputs[2] = v.InGroupsOf(1);
  shape.y = y.InGroupsOf(shape.group);
  for (int i = 0; i < kAttentionInputs; ++i) {
    if (i == 1 || i == 2 || !problem.has_input(i)) continue;
    const AttentionAxes axes(problem, problem.input(i), i == 0 ? 0 : -1, MissingAttentionAxes(i));
    shape.inputs[i] = axes.InGroupsOf(shape.group);
    if (i > 0 && axes.columns() != 1) shape.most_keys = std::min(shape.most_keys, axes.columns());
  }
  shape.query_scale = params.query_scale.value_or(1);
  shape.scale = params.scale;
  shape.softcap = params.softcap.value_or(0);
  shape.window = std::min(params.window.value_or(kMaxTensorBytes), kMaxTensorBytes);
  shape.later_keys = LaterKeysOf(params);
  shape.later_score = params.causal_fill.value_or(
      params.causal_bias.value_or(-std::numeric_limits<float>::infinity()));
  shape.clears_nan = params.clears_nan;
  shape.clears_hidden = params.clears_hidden;
  return shape;
}

absl::Status AttentionShape::CheckPlaces(int64_t key_count, int64_t first_place) const {
  if (key_count < 0 || key_count > most_keys) {
    return Invalid("a sequence has ", key_count, " keys, but the keys and masks hold ", most_keys);
  }
  // No tensor has so many rows, and sums with a smaller place cannot overflow.
  constexpr int64_t kFarthest = kMaxTensorBytes / 2;
  if (first_place < -kFarthest || first_place > kFarthest) {
    return Invalid("the first query's position ", first_place, " is out of range");
  }
  return absl::OkStatus();
}

void DefineAttentionOp(OpList& ops) {
  ops.push_back({.id = op::kAttention,
                 .signature = "F F F F? F? b? b? I? I? F? -> F",
                 .infer = InferAttention,
                 .operations = AttentionOperations,
                 .flushes_subnormals = true});
}

}  // namespace strop
