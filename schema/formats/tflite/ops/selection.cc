// Operators that choose among elements or boxes.

#include <cmath>
#include <limits>

#include "schema/formats/common/flex_map.h"
#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/inner_graph.h"
#include "schema/graph/op_def.h"
#include "schema/ops/ops.h"

namespace strop::tflite {
namespace {

Converted PlacesOfTrue(Operator& op) { return op.Transpose(AddNonZero(op, op.input()), {1, 0}); }

// In the order of first occurrence, and for each element its place in that list.
Converted DistinctValues(Operator& op) {
  if (op.output_count() != 2) return Invalid("it has ", op.output_count(), " outputs, not 2");
  const std::vector<Value*> unique = AddUnique(op, op.input(), std::nullopt, /*sorted=*/false);
  return std::vector{unique[0], op.Cast(unique[2], op.output_type(1))};
}

enum SuppressionInput : uint8_t { kBoxes, kScores, kMost, kIouThreshold, kScoreThreshold, kSigma };

// Lists of at most kMost entries, which hold zeros past the first `count`.
struct ChosenBoxes {
  Value* indices;
  Value* scores;
  Value* count;
};

std::optional<double> FixedNumber(const Value& value) {
  if (!value.constant || value.constant.count() != 1) return std::nullopt;
  return value.constant.Load().Read<double>()[0];
}

ChosenBoxes ChooseByNode(Operator& op, double iou_threshold) {
  // TFLite suppresses at the threshold, and the node only above it.
  const float just_below = std::nextafter(static_cast<float>(iou_threshold), 0.0F);
  const std::vector<Value*> chosen = op.AddWithOutputs(
      2, op::kPaddedNonMaxSuppression,
      {op.Unsqueeze(op.input(kBoxes), {0}), op.Unsqueeze(op.input(kScores), {0, 1}),
       op.input(kMost), op.Scalar(DataType::kF32, just_below), op.input(kScoreThreshold)});
  Value* indices = op.Add(op::kGather, {chosen[0], op.Scalar(DataType::kI64, 2)}, {.axis = 1});
  Value* is_real = op.Add(op::kLess, {op.Iota(op.Size(indices, 0)), chosen[1]});
  Value* scores = op.Add(op::kGather, {op.input(kScores), indices});
  return {indices, op.Add(op::kWhere, {is_real, scores, op.Scalar(DataType::kF32, 0)}), chosen[1]};
}

// The intersection over union of every box with the one at `index`.
Value* OverlapsWith(Operator& op, Value* boxes, Value* index) {
  Value* zero = op.Scalar(DataType::kF32, 0);
  const auto column = [&](Value* table, int64_t number) {
    return op.Add(op::kGather, {table, op.Scalar(DataType::kI64, static_cast<double>(number))},
                  {.axis = 1});
  };
  const auto of_chosen = [&](Value* list) { return op.Add(op::kGather, {list, index}); };
  Value* area = op.Scalar(DataType::kF32, 1);
  Value* shared = area;
  for (const int64_t axis : {0, 1}) {
    const std::vector<Value*> ends = {column(boxes, axis), column(boxes, axis + 2)};
    Value* low = op.Add(op::kMin, ends);
    Value* high = op.Add(op::kMax, ends);
    Value* common = op.Add(op::kSub, {op.Add(op::kMin, {high, of_chosen(high)}),
                                      op.Add(op::kMax, {low, of_chosen(low)})});
    area = op.Add(op::kMul, {area, op.Add(op::kSub, {high, low})});
    shared = op.Add(op::kMul, {shared, op.Add(op::kMax, {common, zero})});
  }
  Value* either = op.Add(op::kSub, {op.Add(op::kAdd, {area, of_chosen(area)}), shared});
  return op.Add(op::kWhere,
                {op.Add(op::kGreater, {shared, zero}), op.Add(op::kDiv, {shared, either}), zero});
}

// One round of non-max suppression: takes the best box, and lowers the scores of those that overlap
// it. A box that is chosen or suppressed gets the score -inf. Returns the scores, whether there was
// a box, its index and its score.
std::vector<Value*> ChooseOneBox(Operator& op) {
  const auto number = [&](double value) { return op.Scalar(DataType::kF32, value); };
  const auto scalar = [&](size_t input) { return op.AsScalar(op.input(input)); };
  Value* out = number(-std::numeric_limits<double>::infinity());
  Value* runs = op.Add(op::kGreater, {op.input(kScores), scalar(kScoreThreshold)});
  Value* scores = op.Add(op::kWhere, {runs, op.input(kScores), out});
  Value* index = op.Add(op::kArgMax, {scores}, {.keepdims = false});
  Value* found = op.Add(op::kGather, {runs, index});
  Value* best = op.Add(op::kGather, {scores, index});

  Value* overlaps = OverlapsWith(op, op.input(kBoxes), index);
  if (op.input(kSigma) != nullptr) {
    Value* decay =
        op.Add(op::kWhere, {op.Add(op::kGreater, {scalar(kSigma), number(0)}),
                            op.Add(op::kDiv, {number(-0.5), scalar(kSigma)}), number(0)});
    Value* exponent = op.Add(op::kMul, {op.Add(op::kMul, {decay, overlaps}), overlaps});
    scores = op.Add(op::kMul, {scores, op.Add(op::kExp, {exponent})});
  }
  Value* leaves = op.Add(op::kOr, {op.Add(op::kGreaterOrEqual, {overlaps, scalar(kIouThreshold)}),
                                   op.Add(op::kEqual, {op.Iota(op.Size(scores, 0)), index})});
  return {op.Add(op::kWhere, {leaves, out, scores}), found,
          op.Add(op::kWhere, {found, index, op.Scalar(DataType::kI64, 0)}),
          op.Add(op::kWhere, {found, best, number(0)})};
}

absl::StatusOr<ChosenBoxes> ChooseByLoop(Operator& op) {
  // One more box, which is never chosen, keeps the lists from being empty.
  Value* never = op.Scalar(DataType::kF32, -std::numeric_limits<double>::infinity());
  Value* scores = op.Add(op::kPad, {op.input(kScores), op.Ints({0, 1}), never});
  op.SetInput(kBoxes, op.Add(op::kPad, {op.input(kBoxes), op.Ints({0, 0, 1, 0})}));
  InnerGraph body(op.scope());
  body.BeginLoopBody();
  std::vector<Value*> inputs(op.inputs().size());
  inputs[kScores] = body.Pass(scores, scores->type.shape);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i != kScores) inputs[i] = body.Capture(op.input(i));
  }
  Operator inner = op.Within(body.scope(), std::move(inputs));
  const std::vector<Value*> results = ChooseOneBox(inner);
  STROP_RETURN_IF_ERROR(inner.status());
  body.Return(results[1]);
  for (Value* result : results) body.Return(result);

  inputs = body.arguments();
  inputs.insert(inputs.begin(),
                {op.AsScalar(op.AsList(op.input(kMost))), op.Scalar(DataType::kBool, 1)});
  const std::vector<Value*> lists =
      op.AddWithOutputs(static_cast<int>(results.size()), op::kLoop, std::move(inputs),
                        {.body = body.graph(), .carried = 1});
  return ChosenBoxes{lists[2], lists[3],
                     op.Add(op::kReduceSum, {op.Cast(lists[1], DataType::kI64)})};
}

Converted SuppressOverlaps(Operator& op) {
  const bool has_sigma = op.input(kSigma) != nullptr;
  const std::optional<double> sigma = has_sigma ? FixedNumber(*op.input(kSigma)) : 0;
  if (sigma && *sigma < 0) return Invalid("its sigma is ", *sigma);
  const double threshold = FixedNumber(*op.input(kIouThreshold)).value_or(0);
  const bool is_plain = sigma == 0 && threshold > 0 && threshold <= 1;
  STROP_ASSIGN_OR_RETURN(const ChosenBoxes chosen,
                         is_plain ? ChooseByNode(op, threshold) : ChooseByLoop(op));
  Value* most = op.AsList(op.input(kMost));
  const auto filled = [&](Value* list) {
    Value* missing = op.Calculate(op::kSub, {most, op.Size(list, 0)});
    return op.Reshape(op.Add(op::kPad, {list, op.Join({op.Ints({0}), missing})}), most);
  };
  std::vector<Value*> outputs = {op.Cast(filled(chosen.indices), DataType::kI32)};
  if (has_sigma) outputs.push_back(filled(chosen.scores));
  outputs.push_back(op.Cast(op.AsScalar(chosen.count), DataType::kI32));
  return outputs;
}

// The options are a FlexBuffers map, whose keys are the names of the node's attributes.
Converted DetectionPostProcess(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  Attributes attrs;
  const Params defaults(DetectionParams{});
  for (const Field& field : defaults.fields()) {
    if (FlexCount(options.view(), field.name) == 0) continue;
    const FlexValue stored = FlexElement(options.view(), field.name, 0);
    const bool is_real = field.kind() == AttributeKind::kFloat;
    const FlexValue value = is_real ? PreferReal(stored) : PreferInteger(stored);
    if (const int64_t* whole = std::get_if<int64_t>(&value)) {
      attrs.Set(field.name, *whole);
    } else if (is_real && std::holds_alternative<double>(value)) {
      attrs.Set(field.name, static_cast<float>(std::get<double>(value)));
    } else {
      return Invalid("its option ", field.name, " is not a ", is_real ? "number" : "whole number");
    }
  }
  return op.AddNamed(4, op::kDetectionPostProcess.name(), op.inputs(), std::move(attrs));
}

}  // namespace

Converters SelectionConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {CUSTOM, 3, DetectionPostProcess, kReals, "TFLite_Detection_PostProcess"},
      {NON_MAX_SUPPRESSION_V4, kSigma, SuppressOverlaps},
      {NON_MAX_SUPPRESSION_V5, kSigma + 1, SuppressOverlaps},
      {UNIQUE, 1, DistinctValues, kStored},
      {WHERE, 1, PlacesOfTrue, kStored},
  };
}

}  // namespace strop::tflite
