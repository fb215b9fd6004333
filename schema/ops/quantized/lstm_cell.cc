#include "schema/ops/quantized/lstm_cell.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr int kLstmGates = QuantizedLstmCell::kGates;

absl::Status CheckLstmCellAttributes(const Attributes& attrs) {
  // A larger one saturates every sum but 0.
  constexpr float kLargestMultiplier = 1 << 16;
  const auto& multipliers = attrs.Get<std::vector<float>>("multipliers");
  if (multipliers.size() != 2 * kLstmGates + 1 || !std::ranges::all_of(multipliers, [](float m) {
        return m >= 0 && m <= kLargestMultiplier;
      })) {
    return Invalid("it needs ", 2 * kLstmGates + 1, " multipliers from 0 to ", kLargestMultiplier,
                   ", and its scales give ", AttributeText(multipliers));
  }
  const QuantizedLstmCell cell = QuantizedLstmCell::From(attrs);
  if (!std::in_range<int8_t>(cell.output_zero_point) || cell.memory_integer_bits < 0 ||
      cell.memory_integer_bits > QuantizedLstmCell::kMostIntegerBits || cell.memory_limit < 0 ||
      !std::in_range<int16_t>(cell.memory_limit)) {
    return Invalid("its zero point, or the format or limit of its memory, is out of range");
  }
  return absl::OkStatus();
}

absl::StatusOr<DataType> LstmCellOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckLstmCellAttributes(node.attrs));
  const DataType memory = node.input(2)->type.element;
  if (memory != DataType::kI16) return Invalid("its memory is ", NameOf(memory), ", not int16");
  return DataType::kI8;
}

absl::Status InferLstmCell(Inference& node) {
  const Shape& memory = node.shape(2);
  if (memory.size() != 2) return Invalid("its memory has the shape ", ToString(memory));
  for (const int i : {0, 1}) {
    STROP_RETURN_IF_ERROR(
        CheckShape(node.shape(i), {memory[0], memory[1] * kLstmGates}, "the gates' sums"));
    node.SetShape(memory, i);
  }
  return absl::OkStatus();
}

}  // namespace

QuantizedLstmCell QuantizedLstmCell::From(const Attributes& attrs) {
  const auto& multipliers = attrs.Get<std::vector<float>>("multipliers");
  QuantizedLstmCell cell{.output_multiplier = multipliers.back(),
                         .output_zero_point = attrs.Int("output_zero_point"),
                         .memory_integer_bits = attrs.Int("memory_integer_bits"),
                         .memory_limit = attrs.Int("memory_limit")};
  std::copy_n(multipliers.begin(), kGates, cell.input_multipliers.begin());
  std::copy_n(multipliers.begin() + kGates, kGates, cell.recurrent_multipliers.begin());
  return cell;
}

Attributes QuantizedLstmCell::ToAttributes() const {
  std::vector<float> multipliers(input_multipliers.begin(), input_multipliers.end());
  multipliers.insert(multipliers.end(), recurrent_multipliers.begin(), recurrent_multipliers.end());
  multipliers.push_back(output_multiplier);
  return {{"multipliers", multipliers},
          {"output_zero_point", output_zero_point},
          {"memory_integer_bits", memory_integer_bits},
          {"memory_limit", memory_limit}};
}

void DefineQuantizedLstmCell(OpList& ops) {
  using enum AttributeKind;
  ops.push_back(
      {.name = kQuantizedLstmCell,
       .signature = "i i Z -> _ Z",
       .attributes = {Required("multipliers", kFloats), Required("output_zero_point", kInt),
                      Required("memory_integer_bits", kInt), Required("memory_limit", kInt)},
       .infer = InferLstmCell,
       .output_type = LstmCellOutputType,
       .infallible = true,
       .main_op = [](const Problem&) { return std::string("LSTM"); }});
}

}  // namespace strop
