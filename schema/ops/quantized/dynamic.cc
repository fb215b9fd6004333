#include "schema/ops/quantized/dynamic.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/matrix.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferDynamicQuantize(Inference& node) {
  for (int i = 1; i < node.output_count(); ++i) node.SetShape({}, i);
  return InferSameShape(node);
}

absl::Status CheckByteWeights(const Inference& node, int input) {
  if (kByteTypes.Contains(node.type(input))) return absl::OkStatus();
  return Unsupported("input ", input, " is ", NameOf(node.type(input)), ", not int8 or uint8");
}

absl::Status InferDynamicConvOrMatMul(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckByteWeights(node, kWeightsInput));
  const OpDef& op = *node.node().op;
  STROP_RETURN_IF_ERROR(FindOp(op.float_form)->infer(node));
  const Shape& weights = node.shape(kWeightsInput);
  const Dim channels = IsConvolution(op) ? weights[0] : weights.size() > 1 ? weights.back() : 1;
  for (const int input : {kWeightScaleInput, kWeightZeroPointInput}) {
    const Dim count = node.has_input(input) ? Product(node.shape(input)) : 1;
    if (Differ(count, 1) && Differ(count, channels)) {
      return Invalid("the weights need one scale and zero point, or one for each of ",
                     channels.ToString(), " channels");
    }
  }
  return absl::OkStatus();
}

absl::Status InferDynamicLstm(Inference& node) {
  STROP_RETURN_IF_ERROR(FindOp(op::kLSTM)->infer(node));
  for (const Recurrence::Input weights : {Recurrence::kW, Recurrence::kR}) {
    STROP_RETURN_IF_ERROR(CheckByteWeights(node, weights));
    const Shape channels = {node.shape(weights)[0], node.shape(weights)[1]};
    const int scales = DynamicLstmParams::ScalesOf(weights);
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(scales), channels, "a scale"));
    if (!node.has_input(scales + 1)) continue;
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(scales + 1), channels, "a zero point"));
  }
  return absl::OkStatus();
}

// Adds nothing if a kernel list has left the float form out.
void AddDynamicForm(OpList& ops, OpId float_form, DeclaredOp id, absl::string_view signature,
                    absl::Status (*infer)(Inference&)) {
  const auto base =
      std::ranges::find_if(ops, [&](const OpDef& def) { return def.id == float_form; });
  if (base == ops.end()) return;
  OpDef op = *base;
  op.id = id;
  op.signature = signature;
  op.infer = infer;
  op.float_form = float_form;
  // A range may be subnormal. Only an LSTM's state decays to such numbers.
  op.flushes_subnormals = float_form == op::kLSTM;
  op.main_op = [](const Problem& problem) { return std::string(problem.op->float_form.name()); };
  ops.push_back(op);
}

}  // namespace

RangeQuantization RangeQuantization::Of(float low, float high, bool symmetric) {
  if (symmetric) return {low == high ? 1 : std::max(-low, high) / INT8_MAX, INT8_MAX + 1};
  // Zeros have no range, and get the scale 1.
  const float scale = low == high ? 1 : (high - low) / UINT8_MAX;
  return {scale, Saturation{DataType::kU8, 0, 0, UINT8_MAX}.Apply(-low / scale)};
}

RangeQuantization RangeQuantization::Of(absl::Span<const float> numbers, bool symmetric) {
  FloatBounds bounds;
  for (const float x : numbers) bounds.Include(x);
  return Of(bounds.low, bounds.high, symmetric);
}

int64_t InputRanges::CountIn(const Problem& problem) {
  const auto* ranges = problem.params.Find<InputRanges>();
  if (ranges == nullptr || !ranges->per_item) return 1;
  const DimSpan dims = problem.input().dims;
  return IsConvolution(*problem.op) ? dims.front() : ElementCount(dims.first(dims.size() - 1));
}

void DefineDynamicOps(OpList& ops) {
  ops.push_back(
      {.id = op::kDynamicQuantizeLinear,
       .signature = "f -> _ f _",
       .infer = InferDynamicQuantize,
       .output_type = [](const Node&, int) -> absl::StatusOr<DataType> { return DataType::kU8; }});
  constexpr absl::string_view kLayer = "f Z f? f? f Z? -> f";
  AddDynamicForm(ops, op::kMatMul, op::kDynamicQuantizedMatMul, kLayer, InferDynamicConvOrMatMul);
  AddDynamicForm(ops, op::kConv, op::kDynamicQuantizedConv, kLayer, InferDynamicConvOrMatMul);
  AddDynamicForm(ops, op::kLSTM, op::kDynamicQuantizedLSTM,
                 "f T U f? i? f? f? f? f T? f U? -> f f? f?", InferDynamicLstm);
}

}  // namespace strop
