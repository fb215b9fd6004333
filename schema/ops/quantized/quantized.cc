#include "schema/ops/quantized/quantized.h"

#include "absl/strings/strip.h"

#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr absl::string_view kQuantizedPrefix = "Quantized";

// The operator that this one is the integer form of, whose shape rule and cost it shares.
const OpDef& FloatForm(const OpDef& op) {
  return *FindOp(absl::StripPrefix(op.name, kQuantizedPrefix));
}

absl::Status InferAsFloatForm(Inference& node) { return FloatForm(*node.node().op).infer(node); }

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
  // Times any accumulator, or the sum of two such products, this is still finite.
  constexpr float kLargestMultiplier = 1e18F;
  if (std::ranges::all_of(multipliers, [](float m) { return std::abs(m) <= kLargestMultiplier; })) {
    return absl::OkStatus();
  }
  return Invalid("a multiplier is too large, or undefined");
}

absl::StatusOr<DataType> CheckSaturation(const Dims& numbers, TypeSet types = kQuantizedTypes) {
  const std::optional<DataType> type =
      numbers.size() == 4 ? DataTypeFromNumber(numbers[0]) : std::nullopt;
  if (!type || !types.Contains(*type) || numbers[2] > numbers[3]) {
    return Invalid(AttributeText(numbers), " is not a type, a zero point and a range");
  }
  for (int i = 1; i < 4; ++i) STROP_RETURN_IF_ERROR(CheckInRange(numbers[i], *type, "a bound"));
  return *type;
}

absl::StatusOr<DataType> CheckPair(const Attributes& attrs, const std::string& prefix, DataType a,
                                   DataType b) {
  if (!attrs.Has(prefix + "zero_points") || !attrs.Has(prefix + "multipliers") ||
      !attrs.Has(prefix + "output")) {
    return Invalid("the parameters of its sum are missing");
  }
  const Dims& zero_points = attrs.Ints(prefix + "zero_points");
  const auto& multipliers = attrs.Get<std::vector<float>>(prefix + "multipliers");
  if (zero_points.size() != 2 || multipliers.size() != 2)
    return Invalid("it needs two zero points and two multipliers");
  STROP_RETURN_IF_ERROR(CheckInRange(zero_points[0], a, "a zero point"));
  STROP_RETURN_IF_ERROR(CheckInRange(zero_points[1], b, "a zero point"));
  STROP_RETURN_IF_ERROR(CheckFinite(multipliers));
  return CheckSaturation(attrs.Ints(prefix + "output"));
}

absl::StatusOr<DataType> PairOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 1));
  return CheckPair(node.attrs, "", node.input(0)->type.element, node.input(1)->type.element);
}

absl::StatusOr<DataType> QuantizedProductType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, kWeightsInput, kByteTypes));
  if (node.input(kBiasInput) != nullptr) {
    const bool wide = SizeOf(node.input(0)->type.element) > 1;
    STROP_RETURN_IF_ERROR(
        CheckQuantizedInput(node, kBiasInput, {wide ? DataType::kI64 : DataType::kI32}));
  }
  const auto& multipliers = node.attrs.Get<std::vector<float>>("multipliers");
  STROP_RETURN_IF_ERROR(CheckFinite(multipliers));
  STROP_ASSIGN_OR_RETURN(
      const DataType type,
      CheckSaturation(node.attrs.Ints("output"),
                      multipliers.empty() ? TypeSet{DataType::kI32} : kQuantizedTypes));
  const Value* residual = node.input(kResidualInput);
  if (residual == nullptr && !node.attrs.Has("sum_output")) return type;
  if (residual == nullptr || multipliers.empty())
    return Invalid("a sum needs a residual and multipliers");
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, kResidualInput));
  return CheckPair(node.attrs, "sum_", type, residual->type.element);
}

absl::Status InferQuantizedProduct(Inference& node) {
  STROP_RETURN_IF_ERROR(InferAsFloatForm(node));
  const Shape& weights = node.shape(kWeightsInput);
  Dim channels = weights.size() > 1 ? weights.back() : 1;
  if (node.attrs().Has("group")) {
    channels =
        node.attrs().Has("output_padding") ? weights[1] * node.attrs().Int("group") : weights[0];
  }
  const auto per_channel = [&](const Dim& count) {
    return !Differ(count, 1) || !Differ(count, channels);
  };
  const int64_t multipliers = std::ssize(node.attrs().Get<std::vector<float>>("multipliers"));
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
  STROP_RETURN_IF_ERROR(CheckInRange(node.attrs.Int("input_zero_point"),
                                     node.input(0)->type.element, "the zero point"));
  STROP_RETURN_IF_ERROR(CheckFinite({node.attrs.Float("multiplier")}));
  return CheckSaturation(node.attrs.Ints("output"));
}

absl::StatusOr<DataType> LookupOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckQuantizedInput(node, 0));
  const auto& table = node.attrs.Get<Tensor>("table");
  if (table.count() != TableSize(node.input(0)->type.element) || !IsInteger(table.type())) {
    return Invalid("its table is ", AttributeText(table));
  }
  return table.type();
}

absl::StatusOr<DataType> SoftmaxOutputType(const Node& node, int output) {
  STROP_ASSIGN_OR_RETURN(const DataType weights, LookupOutputType(node, output));
  const std::vector<int64_t> table = node.attrs.Get<Tensor>("table").ToInts();
  if (weights != DataType::kI32 || table.front() < 1 || std::ranges::min(table) < 0) {
    return Invalid("its table must hold int32 weights, the first of them positive");
  }
  STROP_RETURN_IF_ERROR(CheckFinite({node.attrs.Float("multiplier")}));
  return CheckSaturation(node.attrs.Ints("output"));
}

absl::Status InferScaling(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(1), node.shape(), "the scale"));
  if (node.has_input(2))
    STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(2), node.shape(), "the zero point"));
  return InferSameShape(node);
}

// Null if a kernel list leaves it out.
const OpDef* FindFloatForm(const OpList& ops, absl::string_view name) {
  const auto found =
      std::ranges::find(ops, absl::StripPrefix(name, kQuantizedPrefix), &OpDef::name);
  return found == ops.end() ? nullptr : &*found;
}

// The integer form of an operator that is already in the list.
OpDef IntegerForm(const OpList& ops, absl::string_view name, absl::string_view signature,
                  std::vector<AttributeDef> attributes) {
  const OpDef& base = *FindFloatForm(ops, name);
  std::ranges::copy_if(base.attributes, std::back_inserter(attributes),
                       [](const AttributeDef& def) { return def.name.find("activation") != 0; });
  attributes.push_back(Required("output", AttributeKind::kInts));
  return {
      .name = name,
      .signature = signature,
      .attributes = std::move(attributes),
      .infer = InferAsFloatForm,
      .operations = base.operations,
      .elementwise = base.elementwise,
      .data_inputs = base.data_inputs,
      .axes = base.axes,
      .main_op = [](const Problem& problem) { return std::string(FloatForm(*problem.op).name); }};
}

}  // namespace

void DefineQuantizedOps(OpList& ops) {
  using enum AttributeKind;
  ops.push_back({.name = "QuantizeLinear",
                 .signature = "N F Z -> _",
                 .infer = InferScaling,
                 .output_type = [](const Node& node, int) -> absl::StatusOr<DataType> {
                   STROP_RETURN_IF_ERROR(
                       CheckQuantizedInput(node, 2, kQuantizedTypes | TypeSet{DataType::kI32}));
                   return node.input(2)->type.element;
                 },
                 .elementwise = true,
                 .infallible = true});
  ops.push_back({.name = "DequantizeLinear",
                 .signature = "Z F Z? -> F",
                 .infer = InferScaling,
                 .elementwise = true,
                 .infallible = true});
  ops.push_back(
      {.name = "Lookup",
       .signature = "Z -> _",
       .attributes = {Required("table", kTensor), Required("function", kString)},
       .infer = InferSameShape,
       .output_type = LookupOutputType,
       .elementwise = true,
       .infallible = true,
       .main_op = [](const Problem& problem) { return problem.attrs.String("function"); }});

  for (const char* name : {"QuantizedConv", "QuantizedConvTranspose", "QuantizedMatMul"}) {
    if (FindFloatForm(ops, name) == nullptr) continue;
    OpDef op = IntegerForm(ops, name, "T U X? X? T? U? -> _",
                           {Required("multipliers", kFloats), Optional("sum_zero_points", kInts),
                            Optional("sum_multipliers", kFloats), Optional("sum_output", kInts),
                            Defaulted("rounds_before_sum", 1)});
    op.infer = InferQuantizedProduct;
    op.output_type = QuantizedProductType;
    ops.push_back(std::move(op));
  }
  for (const char* name : {"QuantizedAdd", "QuantizedMul"}) {
    if (FindFloatForm(ops, name) == nullptr) continue;
    OpDef op = IntegerForm(ops, name, "X X -> _",
                           {Required("zero_points", kInts), Required("multipliers", kFloats)});
    op.infer = InferBroadcast;
    op.output_type = PairOutputType;
    ops.push_back(std::move(op));
  }
  for (const char* name : {"QuantizedAveragePool", "QuantizedReduceMean", "QuantizedReduceSum"}) {
    if (FindFloatForm(ops, name) == nullptr) continue;
    OpDef op = IntegerForm(ops, name, "",
                           {Required("input_zero_point", kInt), Required("multiplier", kFloat)});
    op.signature = op.axes ? "Z I? -> _" : "Z -> _";
    op.output_type = AverageOutputType;
    ops.push_back(std::move(op));
  }
  if (FindFloatForm(ops, "QuantizedSoftmax") == nullptr) return;
  OpDef softmax = IntegerForm(ops, "QuantizedSoftmax", "Z -> _",
                              {Required("table", kTensor), Required("multiplier", kFloat)});
  softmax.output_type = SoftmaxOutputType;
  ops.push_back(std::move(softmax));
}

}  // namespace strop
