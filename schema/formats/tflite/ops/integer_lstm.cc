#include "schema/formats/tflite/ops/integer_lstm.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/quantized/lstm_cell.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::tflite {
namespace {

bool HasOneScale(const Operator& op, size_t input, DataType type) {
  const std::optional<Scaling> scaling = op.scaling(input);
  return scaling && scaling->scales.size() == 1 && op.type(input) == type;
}

// Nothing unless the memory's scale is one of the powers of two that TFLite allows.
std::optional<int> MemoryIntegerBits(const Operator& op, const LstmCell& cell) {
  for (int bits = 0; bits <= QuantizedLstmCell::kMostIntegerBits; ++bits) {
    const float step = std::ldexp(1.0F, bits - QuantizedLstmCell::kBits);
    if (op.scaling(cell.cell_state())->scales[0] == step) return bits;
  }
  return std::nullopt;
}

QuantizedLstmCell ReadCellParameters(const Operator& op, const LstmCell& cell) {
  constexpr int kBits = QuantizedLstmCell::kBits;
  const auto step = [&](size_t input) { return op.scaling(input)->scales[0]; };
  const Scaling output = op.intermediate_scaling(LstmCell::kHiddenIntermediate)
                             .value_or(*op.scaling(cell.output_state()));
  const float limit = cell.cell_clip > 0 ? cell.cell_clip / step(cell.cell_state()) : 0;
  QuantizedLstmCell parameters{.output_zero_point = output.zero_points[0],
                               .memory_integer_bits = *MemoryIntegerBits(op, cell),
                               .memory_limit = static_cast<int64_t>(
                                   std::min<float>(limit, std::numeric_limits<int16_t>::max()))};
  const float gate_step = std::ldexp(1.0F, QuantizedLstmCell::kGateIntegerBits - kBits);
  for (const LstmCell::Gate gate : LstmCell::kAllGates) {
    parameters.multipliers.push_back(step(cell.weights(gate)) * step(cell.direction.x) / gate_step);
  }
  for (const LstmCell::Gate gate : LstmCell::kAllGates) {
    parameters.multipliers.push_back(step(cell.recurrent_weights(gate)) *
                                     step(cell.output_state()) / gate_step);
  }
  parameters.multipliers.push_back(
      static_cast<float>(std::ldexp(1.0, -2 * kBits) / output.scales[0]));
  return parameters;
}

}  // namespace

bool FitsIntegerLstmNode(const Operator& op, const LstmCell& cell) {
  const auto has_byte_weights = [&](LstmCell::Gate gate) {
    return HasOneScale(op, cell.weights(gate), DataType::kI8) &&
           HasOneScale(op, cell.recurrent_weights(gate), DataType::kI8);
  };
  return cell.IsPlain(op) && !cell.HasPeepholes(op) &&
         std::ranges::all_of(LstmCell::kAllGates, has_byte_weights) &&
         HasOneScale(op, cell.direction.x, DataType::kI8) &&
         HasOneScale(op, cell.output_state(), DataType::kI8) &&
         HasOneScale(op, cell.cell_state(), DataType::kI16) && MemoryIntegerBits(op, cell);
}

Value* AddIntegerLstmStep(Operator& op, const LstmCell& cell) {
  // Concatenates the four gates' inputs, from `first` on, along axis 0.
  const auto stacked = [&](size_t first) {
    const auto begin = op.inputs().begin() + static_cast<std::ptrdiff_t>(first);
    return op.Add(op::kConcat, std::vector(begin, begin + LstmCell::kGates), {.axis = 0});
  };
  const auto sums = [&](Value* rows, size_t input, size_t weights, Value* bias) {
    Value* zero_point =
        op.Scalar(DataType::kI8, static_cast<double>(op.scaling(input)->zero_points[0]));
    return op.Add(op::kQuantizedMatMul,
                  {rows, op.Transpose(stacked(weights), {1, 0}), bias, nullptr, zero_point},
                  Requantization::None());
  };
  constexpr LstmCell::Gate kFirst = LstmCell::kInput;
  Value* x = op.input(cell.direction.x);
  const std::vector<Value*> sizes = {op.Size(x, 0), op.Size(op.input(cell.weights(kFirst)), 0)};
  const std::vector<Value*> results = op.AddWithOutputs(
      2, op::kQuantizedLSTMCell,
      {sums(x, cell.direction.x, cell.weights(kFirst), stacked(cell.bias(kFirst))),
       sums(StateAs(op, cell.output_state(), sizes), cell.output_state(),
            cell.recurrent_weights(kFirst), nullptr),
       StateAs(op, cell.cell_state(), sizes)},
      ReadCellParameters(op, cell));
  KeepState(op, cell.cell_state(), results[1]);
  return KeepState(op, cell.output_state(), results[0]);
}

}  // namespace strop::tflite
