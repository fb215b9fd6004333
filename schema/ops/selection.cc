#include "schema/ops/selection.h"

#include <algorithm>

#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/problem.h"

namespace strop {
namespace {

absl::Status InferPaddedNonZero(Inference& node) {
  node.SetShape({node.rank(), Product(node.shape())});
  node.SetShape({1}, 1);
  return absl::OkStatus();
}

absl::Status InferPaddedUnique(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(node.attrs().Int("axis"), node.rank()));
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
  return std::string(problem.op->name.substr(absl::string_view("Padded").size()));
}

Value* CutToCount(Builder& builder, Value* padded, Value* count, int64_t axis) {
  return builder.Add("Slice", {padded, builder.Ints({0}), count, builder.Ints({axis})});
}

Value* AsList(Builder& builder, Value* x) {
  return x != nullptr && x->rank() == 1 ? x : builder.Add("Reshape", {x, builder.Ints({-1})});
}

}  // namespace

Value* AddNonZero(Builder& builder, Value* x) {
  const std::vector<Value*> padded = builder.AddWithOutputs(2, "PaddedNonZero", {x});
  return CutToCount(builder, padded[0], padded[1], 1);
}

Value* AddCompress(Builder& builder, Value* x, Value* condition, const Attributes& attrs) {
  Value* indices = builder.Add("Squeeze", {AddNonZero(builder, condition), builder.Ints({0})});
  return builder.Add("Gather", {attrs.Has("axis") ? x : AsList(builder, x), indices}, attrs);
}

std::vector<Value*> AddUnique(Builder& builder, Value* x, Attributes attrs) {
  if (!attrs.Has("axis")) {
    x = AsList(builder, x);
    attrs.Set("axis", 0);
  }
  const std::vector<Value*> padded = builder.AddWithOutputs(4, "PaddedUnique", {x}, attrs);
  Value* indices = CutToCount(builder, padded[0], padded[3], 0);
  return {builder.Add("Gather", {x, indices}, {{"axis", *attrs.Find("axis")}}), indices, padded[1],
          CutToCount(builder, padded[2], padded[3], 0)};
}

Value* AddNonMaxSuppression(Builder& builder, std::vector<Value*> inputs, Attributes attrs) {
  const std::vector<Value*> padded =
      builder.AddWithOutputs(2, "PaddedNonMaxSuppression", std::move(inputs), std::move(attrs));
  return CutToCount(builder, padded[0], padded[1], 0);
}

// The last output of each is the count.
void DefineSelectionOps(OpList& ops) {
  ops.push_back({.name = "PaddedNonZero",
                 .signature = "T -> l l",
                 .infer = InferPaddedNonZero,
                 .amplified_inputs = TheseInputs<1>,
                 .main_op = NameWithoutPadded});
  // Gives indices, inverse_indices (which needs no cutting) and counts.
  ops.push_back({.name = "PaddedUnique",
                 .signature = "T -> l l l l",
                 .attributes = {Required("axis", AttributeKind::kInt), Defaulted("sorted", 1)},
                 .infer = InferPaddedUnique,
                 .tests_equality = true,
                 .main_op = NameWithoutPadded});
  ops.push_back({.name = "PaddedNonMaxSuppression",
                 .signature = "F F I? G? G? -> l l",
                 .attributes = {Defaulted("center_point_box", 0)},
                 .infer = InferPaddedSuppression,
                 .main_op = NameWithoutPadded});
}

}  // namespace strop
