
#include "schema/ops/selection.h"

#include <algorithm>

#include "schema/graph/problem.h"
#include "schema/ops/families.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::Status InferPaddedNonZero(Inference& node) {
  node.SetShape({node.rank(), Product(node.shape())});
  node.SetShape({1}, 1);
  return absl::OkStatus();
}

absl::Status InferPaddedUnique(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<UniqueParams>().axis, node.rank()));
  for (int i = 0; i < 3; ++i) node.SetShape({node.shape()[axis]}, i);
  node.SetShape({1}, 3);
  return absl::OkStatus();
}

absl::Status InferPaddedSuppression(Inference& node) {
  const Shape& scores = node.shape(1);
  STROP_RETURN_IF_ERROR(CheckShape(scores, UnknownShape(3), "scores"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(0), {scores[0], scores[2], 4}, "boxes"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 2, "max_output_boxes_per_class"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 3, "iou_threshold"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 4, "score_threshold"));
  Dim per_class = 0;
  if (node.has_input(2)) {
    const std::optional<Dims> most = node.ConstantInts(2);
    per_class = most ? Smaller(std::clamp<int64_t>(most->front(), 0, kMaxTensorBytes), scores[2])
                     : Dim::Unknown();
  }
  node.SetShape({scores[0] * scores[1] * per_class, 3});
  node.SetShape({1}, 1);
  return absl::OkStatus();
}

std::string NameWithoutPadded(const Problem& problem) {
  return std::string(problem.op->name().substr(absl::string_view("Padded").size()));
}

Value* CutToCount(Builder& builder, Value* padded, Value* count, int64_t axis) {
  return builder.Add(op::kSlice, {padded, builder.Ints({0}), count, builder.Ints({axis})});
}

Value* AsList(Builder& builder, Value* x) {
  return x != nullptr && x->rank() == 1 ? x : builder.Add(op::kReshape, {x, builder.Ints({-1})});
}

}  // namespace

Value* AddNonZero(Builder& builder, Value* x) {
  const std::vector<Value*> padded = builder.AddWithOutputs(2, op::kPaddedNonZero, {x});
  return CutToCount(builder, padded[0], padded[1], 1);
}

Value* AddCompress(Builder& builder, Value* x, Value* condition, std::optional<int64_t> axis) {
  Value* indices = builder.Add(op::kSqueeze, {AddNonZero(builder, condition), builder.Ints({0})});
  return builder.Add(op::kGather, {axis ? x : AsList(builder, x), indices},
                     {.axis = axis.value_or(0)});
}

std::vector<Value*> AddUnique(Builder& builder, Value* x, std::optional<int64_t> axis,
                              bool sorted) {
  if (!axis) x = AsList(builder, x);
  const UniqueParams params{.axis = axis.value_or(0), .sorted = sorted};
  const std::vector<Value*> padded = builder.AddWithOutputs(4, op::kPaddedUnique, {x}, params);
  Value* indices = CutToCount(builder, padded[0], padded[3], 0);
  return {builder.Add(op::kGather, {x, indices}, {.axis = params.axis}), indices, padded[1],
          CutToCount(builder, padded[2], padded[3], 0)};
}

Value* AddNonMaxSuppression(Builder& builder, std::vector<Value*> inputs,
                            const NonMaxSuppressionParams& params) {
  const std::vector<Value*> padded =
      builder.AddWithOutputs(2, op::kPaddedNonMaxSuppression, std::move(inputs), params);
  return CutToCount(builder, padded[0], padded[1], 0);
}

void DefineSelectionOps(OpList& ops) {
  ops.push_back({.id = op::kPaddedNonZero,
                 .signature = "T -> l l",
                 .infer = InferPaddedNonZero,
                 .amplified_inputs = TheseInputs<1>,
                 .main_op = NameWithoutPadded});
  ops.push_back({.id = op::kPaddedUnique,
                 .signature = "T -> l l l l",
                 .infer = InferPaddedUnique,
                 .tests_equality = true,
                 .main_op = NameWithoutPadded});
  ops.push_back({.id = op::kPaddedNonMaxSuppression,
                 .signature = "F F I? G? G? -> l l",
                 .infer = InferPaddedSuppression,
                 .shaping_inputs = 0b100,
                 .main_op = NameWithoutPadded});
}

}  // namespace strop
