#include "schema/ops/quantized/lstm_cell.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "schema/ops/recurrent.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr int kLstmGates = QuantizedLstmCell::kGates;

absl::Status CheckLstmCell(const QuantizedLstmCell& cell) {
  // A larger one saturates every sum but 0.
  constexpr float kLargestMultiplier = 1 << 16;
  const auto& multipliers = cell.multipliers;
  if (multipliers.size() != 2 * kLstmGates + 1 || !std::ranges::all_of(multipliers, [](float m) {
        return m >= 0 && m <= kLargestMultiplier;
      })) {
    return Invalid("it needs ", 2 * kLstmGates + 1, " multipliers from 0 to ", kLargestMultiplier,
                   ", and its scales give ", AttributeText(multipliers));
  }

  if (!std::in_range<int8_t>(cell.output_zero_point) || cell.memory_integer_bits < 0 ||
      cell.memory_integer_bits > QuantizedLstmCell::kMostIntegerBits || cell.memory_limit < 0 ||
      !std::in_range<int16_t>(cell.memory_limit)) {
    return Invalid("its zero point, or the format or limit of its memory, is out of range");
  }
  return absl::OkStatus();
}

absl::StatusOr<DataType> LstmCellOutputType(const Node& node, int /*output*/) {
  STROP_RETURN_IF_ERROR(CheckLstmCell(node.params.Get<QuantizedLstmCell>()));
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

void DefineQuantizedLstmCell(OpList& ops) {
  ops.push_back({.id = op::kQuantizedLSTMCell,
                 .signature = "i i Z -> _ Z",
                 .infer = InferLstmCell,
                 .output_type = LstmCellOutputType,
                 .infallible = true,
                 .main_op = [](const Problem&) { return std::string(op::kLSTM.name()); }});
}

}  // namespace strop
