#include "schema/ops/quantized/quantized.h"

#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/families.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/matrix.h"
#include "schema/ops/pooling.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferAsFloatForm(Inference& node) {
  return FindOp(node.node().op->float_form)->infer(node);
}

absl::Status CheckInRange(int64_t value, DataType type, absl::string_view what) {
  const Saturation range = Saturation::Of(type);
  if (value >= range.min && value <= range.max) return absl::OkStatus();
  return Invalid(what, " is ", value, ", which is outside ", NameOf(type));
}

absl::Status CheckQuantizedInput(const Node& node, int input, TypeSet types = kQuantizedTypes) {
  const DataType type = node.input(input)->type.element;
  if (types.Contains(type)) return absl::OkStatus();
  return Unsupported("input ", input, " cannot be ", NameOf(type));
}

absl::Status CheckFinite(absl::Span<const float> multipliers) {
  // Small enough that any accumulator times a multiplier, or the sum of two such, stays finite.
  constexpr float kLargestMultiplier = 1e18F;
  if (std::ranges::all_of(multipliers, [](float m) { return std::abs(m) <= kLargestMultiplier; })) {
    return absl::OkStatus();
  }
  return Invalid("a multiplier is too large, or undefined");
}

absl::StatusOr<DataType> CheckSaturation(const Saturation& output,
                                         TypeSet types = kQuantizedTypes) {
  if (!types.Contains(output.type) || output.min > output.max) {
    return Invalid(AttributeText(AttributeCodec<Saturation>::Encode(output)),
                   " is not a type, a zero point and a range");
  }
  for (const int32_t bound : {output.zero_point, output.min, output.max}) {
    STROP_RETURN_IF_ERROR(CheckInRange(bound, output.type, "a bound"));
  }
  return output.type;
}

absl::StatusOr<DataType> CheckPair(const QuantizedPair& pair, DataType a, DataType b) {
  STROP_RETURN_IF_ERROR(CheckInRange(pair.zero_points[0], a, "a zero point"));
  STROP_RETURN_IF_ERROR(CheckInRange(pair.zero_points[1], b, "a zero point"));
  STROP_RETURN_IF_ERROR(CheckFinite(pair.multipliers));
  return CheckSaturation(pair.output);
}

absl::StatusOr<DataType> PairOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 1));
  return CheckPair(node.params.Get<QuantizedPair>(), node.input(0)->type.element,
                   node.input(1)->type.element);
}

absl::StatusOr<DataType> QuantizedConvGemmType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, kWeightsInput, kByteTypes));
  if (node.input(kBiasInput) != nullptr) {
    const bool wide = SizeOf(node.input(0)->type.element) > 1;
    STROP_RETURN_IF_ERROR(
        CheckQuantizedInput(node, kBiasInput, {wide ? DataType::kI64 : DataType::kI32}));
  }
  const auto& requantization = node.params.Get<Requantization>();
  const std::vector<float>& multipliers = requantization.multipliers;
  STROP_RETURN_IF_ERROR(CheckFinite(multipliers));
  STROP_ASSIGN_OR_RETURN(
      const DataType type,
      CheckSaturation(requantization.output,
                      multipliers.empty() ? TypeSet{DataType::kI32} : kQuantizedTypes));
  const Value* residual = node.input(kResidualInput);
  if (residual == nullptr && !requantization.has_sum) return type;
  if (residual == nullptr || multipliers.empty())
    return Invalid("a sum needs a residual and multipliers");
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, kResidualInput));
  if (!requantization.has_sum) return Invalid("the parameters of its sum are missing");
  return CheckPair(requantization.sum, type, residual->type.element);
}

absl::Status InferQuantizedConvGemm(Inference& node) {
  STROP_RETURN_IF_ERROR(InferAsFloatForm(node));
  const Shape& weights = node.shape(kWeightsInput);
  Dim channels = weights.size() > 1 ? weights.back() : 1;
  if (node.node().Is(op::kQuantizedConv)) channels = weights[0];
  if (const auto* transposed = node.node().As(op::kQuantizedConvTranspose)) {
    channels = weights[1] * transposed->geometry.group;
  }
  const auto per_channel = [&](const Dim& count) {
    return !Differ(count, 1) || !Differ(count, channels);
  };
  const int64_t multipliers = std::ssize(node.params<Requantization>().multipliers);
  if ((multipliers > 0 && !per_channel(multipliers)) ||
      (node.has_input(kWeightZeroPointInput) &&
       !per_channel(Product(node.shape(kWeightZeroPointInput))))) {
    return Invalid("the weights need one scale and zero point, or one for each of ",
                   channels.ToString(), " channels");
  }
  if (node.has_input(kInputZeroPointInput) &&
      Differ(Product(node.shape(kInputZeroPointInput)), 1)) {
    return Unsupported("the input has more than one zero point");
  }
  return absl::OkStatus();
}

absl::StatusOr<DataType> AverageOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  const auto& average = node.params.Get<QuantizedAverage>();
  STROP_RETURN_IF_ERROR(
      CheckInRange(average.input_zero_point, node.input(0)->type.element, "the zero point"));
  STROP_RETURN_IF_ERROR(CheckFinite({average.multiplier}));
  return CheckSaturation(average.output);
}

// The table has an entry for each value of input 0. Returns its element type.
absl::StatusOr<DataType> CheckTable(const Node& node, const Tensor& table) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  if (table.count() != TableSize(node.input(0)->type.element) || !IsInteger(table.type())) {
    return Invalid("its table is ", AttributeText(table));
  }
  return table.type();
}

absl::StatusOr<DataType> LookupOutputType(const Node& node, int /*output*/) {
  return CheckTable(node, node.params.Get<LookupParams>().table);
}

absl::StatusOr<DataType> SoftmaxOutputType(const Node& node, int /*output*/) {
  const auto& params = node.params.Get<QuantizedSoftmaxParams>();
  STROP_ASSIGN_OR_RETURN(const DataType weights, CheckTable(node, params.table));
  const std::vector<int64_t> table = params.table.ToInts();
  if (weights != DataType::kI32 || table.front() < 1 || std::ranges::min(table) < 0) {
    return Invalid("its table must hold int32 weights, the first of them positive");
  }
  STROP_RETURN_IF_ERROR(CheckFinite({params.multiplier}));
  return CheckSaturation(params.output);
}

absl::Status InferScaling(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(1), node.shape(), "the scale"));
  if (node.has_input(2))
    STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(2), node.shape(), "the zero point"));
  return InferSameShape(node);
}

// Adds `op` with the cost and traits of its float form, which is in the list already, unless a
// kernel list leaves it out. Then `op` is left out too.
void AddIntegerForm(OpList& ops, OpId float_form, OpDef op) {
  const auto base =
      std::ranges::find_if(ops, [&](const OpDef& def) { return def.id == float_form; });
  if (base == ops.end()) return;
  op.float_form = float_form;
  op.operations = base->operations;
  op.elementwise = base->elementwise;
  op.data_inputs = base->data_inputs;
  op.axes = base->axes;
  op.shaping_inputs = base->shaping_inputs;
  op.main_op = [](const Problem& problem) { return std::string(problem.op->float_form.name()); };
  ops.push_back(op);
}

}  // namespace

void DefineQuantizedOps(OpList& ops) {
  ops.push_back({.id = op::kQuantizeLinear,
                 .signature = "N F Z -> _",
                 .infer = InferScaling,
                 .output_type = [](const Node& node, int) -> absl::StatusOr<DataType> {
                   STROP_RETURN_IF_ERROR(
                       CheckQuantizedInput(node, 2, kQuantizedTypes | TypeSet{DataType::kI32}));
                   return node.input(2)->type.element;
                 },
                 .elementwise = true,
                 .infallible = true});
  ops.push_back({.id = op::kDequantizeLinear,
                 .signature = "Z F Z? -> F",
                 .infer = InferScaling,
                 .elementwise = true,
                 .infallible = true});
  ops.push_back({.id = op::kLookup,
                 .signature = "Z -> _",
                 .infer = InferSameShape,
                 .output_type = LookupOutputType,
                 .elementwise = true,
                 .infallible = true,
                 .main_op = [](const Problem& problem) {
                   return problem.params.Get<LookupParams>().function;
                 }});

  const auto add_conv_gemm = [&](OpId float_form, DeclaredOp id) {
    AddIntegerForm(ops, float_form,
                   {id, "T U X? X? T? U? -> _", InferQuantizedConvGemm, QuantizedConvGemmType});
  };
  add_conv_gemm(op::kConv, op::kQuantizedConv);
  add_conv_gemm(op::kConvTranspose, op::kQuantizedConvTranspose);
  add_conv_gemm(op::kMatMul, op::kQuantizedMatMul);
  AddIntegerForm(ops, op::kAdd, {op::kQuantizedAdd, "X X -> _", InferBroadcast, PairOutputType});
  AddIntegerForm(ops, op::kMul, {op::kQuantizedMul, "X X -> _", InferBroadcast, PairOutputType});
  AddIntegerForm(ops, op::kAveragePool,
                 {op::kQuantizedAveragePool, "Z -> _", InferAsFloatForm, AverageOutputType});
  AddIntegerForm(ops, op::kReduceMean,
                 {op::kQuantizedReduceMean, "Z I? -> _", InferAsFloatForm, AverageOutputType});
  AddIntegerForm(ops, op::kReduceSum,
                 {op::kQuantizedReduceSum, "Z I? -> _", InferAsFloatForm, AverageOutputType});
  AddIntegerForm(ops, op::kSoftmax,
                 {op::kQuantizedSoftmax, "Z -> _", InferAsFloatForm, SoftmaxOutputType});
}

}  // namespace strop
