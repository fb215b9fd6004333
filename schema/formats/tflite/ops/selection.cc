// Operators that choose among elements or boxes.
#include "schema/ops/selection.h"

#include <cmath>
#include <limits>

#include "schema/formats/common/flex_map.h"
#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/inner_graph.h"
#include "schema/ops/op_def.h"

namespace strop::tflite {
namespace {

Converted PlacesOfTrue(Operator& op) { return op.Transpose(AddNonZero(op, op.input()), {1, 0}); }

// In the order of first occurrence, and for each element its place in that list.
Converted DistinctValues(Operator& op) {
  if (op.output_count() != 2) return Invalid("it has ", op.output_count(), " outputs, not 2");
  const std::vector<Value*> unique = AddUnique(op, op.input(), {{"sorted", 0}});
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
      2, "PaddedNonMaxSuppression",
      {op.Unsqueeze(op.input(kBoxes), {0}), op.Unsqueeze(op.input(kScores), {0, 1}),
       op.input(kMost), op.Scalar(DataType::kF32, just_below), op.input(kScoreThreshold)});
  Value* indices = op.Add("Gather", {chosen[0], op.Scalar(DataType::kI64, 2)}, {{"axis", 1}});
  Value* is_real = op.Add("Less", {op.Iota(op.Size(indices, 0)), chosen[1]});
  Value* scores = op.Add("Gather", {op.input(kScores), indices});
  return {indices, op.Add("Where", {is_real, scores, op.Scalar(DataType::kF32, 0)}), chosen[1]};
}

// The intersection over union of every box with the one at `index`.
Value* OverlapsWith(Operator& op, Value* boxes, Value* index) {
  Value* zero = op.Scalar(DataType::kF32, 0);
  const auto column = [&](Value* table, int64_t number) {
    return op.Add("Gather", {table, op.Scalar(DataType::kI64, static_cast<double>(number))},
                  {{"axis", 1}});
  };
  const auto of_chosen = [&](Value* list) { return op.Add("Gather", {list, index}); };
  Value* area = op.Scalar(DataType::kF32, 1);
  Value* shared = area;
  for (const int64_t axis : {0, 1}) {
    const std::vector<Value*> ends = {column(boxes, axis), column(boxes, axis + 2)};
    Value* low = op.Add("Min", ends);
    Value* high = op.Add("Max", ends);
    Value* common = op.Add(
        "Sub", {op.Add("Min", {high, of_chosen(high)}), op.Add("Max", {low, of_chosen(low)})});
    area = op.Add("Mul", {area, op.Add("Sub", {high, low})});
    shared = op.Add("Mul", {shared, op.Add("Max", {common, zero})});
  }
  Value* either = op.Add("Sub", {op.Add("Add", {area, of_chosen(area)}), shared});
  return op.Add("Where",
                {op.Add("Greater", {shared, zero}), op.Add("Div", {shared, either}), zero});
}

// Takes the best box, and lowers the scores of those that overlap it. A box that is out of the race
// has the score -inf. Returns the scores, whether there was a box, its index and its score.
std::vector<Value*> ChooseOneBox(Operator& op) {
  const auto number = [&](double value) { return op.Scalar(DataType::kF32, value); };
  const auto scalar = [&](size_t input) { return op.AsScalar(op.input(input)); };
  Value* out = number(-std::numeric_limits<double>::infinity());
  Value* runs = op.Add("Greater", {op.input(kScores), scalar(kScoreThreshold)});
  Value* scores = op.Add("Where", {runs, op.input(kScores), out});
  Value* index = op.Add("ArgMax", {scores}, {{"keepdims", 0}});
  Value* found = op.Add("Gather", {runs, index});
  Value* best = op.Add("Gather", {scores, index});

  Value* overlaps = OverlapsWith(op, op.input(kBoxes), index);
  if (op.input(kSigma) != nullptr) {
    Value* decay = op.Add("Where", {op.Add("Greater", {scalar(kSigma), number(0)}),
                                    op.Add("Div", {number(-0.5), scalar(kSigma)}), number(0)});
    Value* exponent = op.Add("Mul", {op.Add("Mul", {decay, overlaps}), overlaps});
    scores = op.Add("Mul", {scores, op.Add("Exp", {exponent})});
  }
  Value* leaves = op.Add("Or", {op.Add("GreaterOrEqual", {overlaps, scalar(kIouThreshold)}),
                                op.Add("Equal", {op.Iota(op.Size(scores, 0)), index})});
  return {op.Add("Where", {leaves, out, scores}), found,
          op.Add("Where", {found, index, op.Scalar(DataType::kI64, 0)}),
          op.Add("Where", {found, best, number(0)})};
}

absl::StatusOr<ChosenBoxes> ChooseByLoop(Operator& op) {
  // One more box, which is never chosen, keeps the lists from being empty.
  Value* never = op.Scalar(DataType::kF32, -std::numeric_limits<double>::infinity());
  Value* scores = op.Add("Pad", {op.input(kScores), op.Ints({0, 1}), never});
  op.SetInput(kBoxes, op.Add("Pad", {op.input(kBoxes), op.Ints({0, 0, 1, 0})}));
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
      op.AddWithOutputs(static_cast<int>(results.size()), "Loop", std::move(inputs),
                        {{"body", body.graph()}, {"carried", 1}});
  return ChosenBoxes{lists[2], lists[3], op.Add("ReduceSum", {op.Cast(lists[1], DataType::kI64)})};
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
    Value* missing = op.Calculate("Sub", {most, op.Size(list, 0)});
    return op.Reshape(op.Add("Pad", {list, op.Join({op.Ints({0}), missing})}), most);
  };
  std::vector<Value*> outputs = {op.Cast(filled(chosen.indices), DataType::kI32)};
  if (has_sigma) outputs.push_back(filled(chosen.scores));
  outputs.push_back(op.Cast(op.AsScalar(chosen.count), DataType::kI32));
  return outputs;
}

// The options are a FlexBuffers map, whose keys are the names of the node's attributes.
Converted DetectionPostProcess(Operator& op) {
  constexpr absl::string_view kNode = "DetectionPostProcess";
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  Attributes attrs;
  for (const AttributeDef& def : FindOp(kNode)->attributes) {
    if (FlexCount(options.view(), def.name) == 0) continue;
    const FlexValue stored = FlexElement(options.view(), def.name, 0);
    const bool is_real = def.kind == AttributeKind::kFloat;
    const FlexValue value = is_real ? PreferReal(stored) : PreferInteger(stored);
    if (const int64_t* whole = std::get_if<int64_t>(&value)) {
      attrs.Set(def.name, *whole);
    } else if (is_real && std::holds_alternative<double>(value)) {
      attrs.Set(def.name, static_cast<float>(std::get<double>(value)));
    } else {
      return Invalid("its option ", def.name, " is not a ", is_real ? "number" : "whole number");
    }
  }
  return op.AddWithOutputs(4, kNode, op.inputs(), std::move(attrs));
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
