// The LSTM operators. The usual form, float or hybrid, is one node; all others go step by step.
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/formats/tflite/ops/lstm_cell.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop::tflite {
namespace {

constexpr size_t kFirstLstmState = 18;
constexpr size_t kFirstLstmNorm = 20;

template <typename Table>
LstmCell CellWith(const Table& options, Direction direction, size_t first_state) {
  direction.states = {first_state, first_state + 1};
  return {.direction = std::move(direction),
          .activation = options.activation(),
          .cell_clip = options.cell_clip(),
          .projection_clip = options.projection_clip(),
          .asymmetric = options.asymmetric()};
}

bool FitsLstmNode(const Operator& op, const LstmCell& cell) {
  const size_t weights = cell.weights(LstmCell::kOutput);
  return (IsFloat(op.type(weights)) || IsHybrid(op, cell.direction.x, weights)) &&
         IsFloat(op.type(cell.direction.x)) && cell.activation == wire::Activation::Tanh &&
         cell.IsPlain(op);
}

using InputOfGate = size_t (LstmCell::*)(LstmCell::Gate) const;

// The inputs of the gates, in the order of the LSTM node.
std::vector<size_t> GateInputs(const LstmCell& cell, InputOfGate input) {
  using enum LstmCell::Gate;
  std::vector<size_t> inputs;
  for (const LstmCell::Gate gate : {kInput, kOutput, kForget, kCell}) {
    if (gate != kCell || input != &LstmCell::peephole) inputs.push_back((cell.*input)(gate));
  }
  return inputs;
}

Value* StackedGates(Operator& op, std::vector<Value*> parts) {
  return op.Unsqueeze(op.Add(op::kConcat, std::move(parts), {.axis = 0}), {0});
}

// The bytes of W or R, and a scale for each of their rows.
absl::StatusOr<std::pair<Value*, Value*>> HybridGates(Operator& op, const LstmCell& cell,
                                                      InputOfGate input) {
  std::vector<Value*> bytes;
  std::vector<Value*> scales;
  for (const size_t index : GateInputs(cell, input)) {
    STROP_ASSIGN_OR_RETURN(const HybridWeights weights, HybridWeights::Of(op, index, -2));
    bytes.push_back(weights.stored);
    scales.push_back(op.Add(op::kExpand, {weights.Scales(op), op.Size(weights.stored, 0)}));
  }
  return std::pair(StackedGates(op, std::move(bytes)), StackedGates(op, std::move(scales)));
}

absl::StatusOr<Value*> AddLstmNode(Operator& op, const LstmCell& cell, Value* x) {
  using enum LstmCell::Gate;
  const auto stacked = [&](InputOfGate input) {
    std::vector<Value*> parts;
    for (const size_t index : GateInputs(cell, input)) parts.push_back(RealWeights(op, index));
    return StackedGates(op, std::move(parts));
  };
  // The LSTM node takes an input bias and a recurrent bias. TFLite has one, so the other is zeros.
  Value* bias = stacked(&LstmCell::bias);
  bias = op.Add(op::kPad, {bias, op.Join({op.Ints({0, 0, 0}), op.Size(bias, 1)})});
  const bool time_major = cell.direction.time_major;
  Value* batch = op.Size(x, time_major ? 1 : 0);
  Value* units = op.Size(op.input(cell.recurrent_weights(kOutput)), 0);
  const auto state = [&](size_t input) {
    return op.Unsqueeze(StateAs(op, input, {batch, units}), {time_major ? 0 : 1});
  };
  using enum RecurrentParams::Direction;
  const LstmParams params{.layer = {.direction = cell.direction.backwards ? kReverse : kForward,
                                    .batch_first = !time_major},
                          .cell_clip = cell.cell_clip};
  std::vector<Value*> inputs = {x,
                                nullptr,
                                nullptr,
                                bias,
                                nullptr,
                                state(cell.output_state()),
                                state(cell.cell_state()),
                                cell.HasPeepholes(op) ? stacked(&LstmCell::peephole) : nullptr};
  std::vector<Value*> results;
  if (IsFloat(op.type(cell.weights(kOutput)))) {
    inputs[Recurrence::kW] = stacked(&LstmCell::weights);
    inputs[Recurrence::kR] = stacked(&LstmCell::recurrent_weights);
    results = op.AddWithOutputs(3, op::kLSTM, std::move(inputs), params);
  } else {
    inputs.resize(DynamicLstmParams::kScalesOfR + 1);
    STROP_ASSIGN_OR_RETURN(std::tie(inputs[Recurrence::kW], inputs[DynamicLstmParams::kScalesOfW]),
                           HybridGates(op, cell, &LstmCell::weights));
    STROP_ASSIGN_OR_RETURN(std::tie(inputs[Recurrence::kR], inputs[DynamicLstmParams::kScalesOfR]),
                           HybridGates(op, cell, &LstmCell::recurrent_weights));
    results = op.AddWithOutputs(3, op::kDynamicQuantizedLSTM, std::move(inputs),
                                {.cell = params, .symmetric = !cell.asymmetric});
  }
  KeepState(op, cell.output_state(), results[1]);
  KeepState(op, cell.cell_state(), results[2]);
  return op.Add(op::kSqueeze, {results[0], op.Ints({time_major ? 1 : 2})});
}

absl::StatusOr<Value*> RunLstm(Operator& op, const LstmCell& cell) {
  STROP_RETURN_IF_ERROR(cell.Check(op));
  if (FitsLstmNode(op, cell)) return AddLstmNode(op, cell, op.input(cell.direction.x));
  return RunThroughTime(op, cell.direction, [&](Operator& step) { return cell.Advance(step); });
}

// Returns the output, the cell state, and the input and result of its one GEMM.
Converted BasicLstm(Operator& op) {
  enum Input : uint8_t { kX, kLastOutput, kWeights, kBias, kLastMemory };
  STROP_RETURN_IF_ERROR(CheckPresent(op, {kLastOutput, kWeights, kBias, kLastMemory}));
  Value* joined = op.Add(op::kConcat, {op.input(kX), op.input(kLastOutput)}, {.axis = -1});
  const std::optional<Scaling> scaling = op.scaling(kX);
  STROP_ASSIGN_OR_RETURN(
      Value * sums, Dense(op, scaling ? scaling->Dequantize(op, joined) : joined, kWeights,
                          RealBias(op, op.input(kBias), scaling, op.scaling(kWeights)), false));
  Value* units = op.Size(op.input(kLastMemory), -1);
  const std::vector<Value*> gates =
      op.AddWithOutputs(LstmCell::kGates, op::kSplit,
                        {sums, op.Pick(units, Dims(LstmCell::kGates, 0))}, {.axis = -1});
  const auto gated = [&](Value* gate, Value* value) {
    return op.Add(op::kMul, {op.Add(op::kSigmoid, {gate}), value});
  };
  Value* memory = op.Add(op::kAdd, {gated(gates[0], op.Add(op::kTanh, {gates[1]})),
                                    gated(gates[2], op.RealInput(kLastMemory))});
  Value* y = gated(gates[3], op.Add(op::kTanh, {memory}));
  return std::vector{KeepState(op, kLastOutput, y), KeepState(op, kLastMemory, memory), joined,
                     sums};
}

Converted SingleLstm(Operator& op) {
  const auto& options = op.Options<wire::LstmOptions>();
  if (options.form() == 1) return BasicLstm(op);
  if (options.form() != 0)
    return Unsupported("the kernel type ", options.form(), " is not supported");
  LstmCell cell = CellWith(options, {}, kFirstLstmState);
  cell.norms = kFirstLstmNorm;
  STROP_RETURN_IF_ERROR(cell.Check(op));
  if (!FitsLstmNode(op, cell)) return cell.Advance(op);
  STROP_ASSIGN_OR_RETURN(Value * y, AddLstmNode(op, cell, op.Unsqueeze(op.input(), {0})));
  return op.Add(op::kSqueeze, {y, op.Ints({0})});
}

Converted SequenceLstm(Operator& op) {
  const auto& options = op.Options<wire::SequenceLstmOptions>();
  LstmCell cell = CellWith(options, {.time_major = options.time_major()}, kFirstLstmState);
  cell.norms = kFirstLstmNorm;
  // LiteRT goes by the weights' shape, whatever the option says.
  const Value* recurrent = op.input(cell.recurrent_weights(LstmCell::kOutput));
  cell.diagonal_recurrence = recurrent != nullptr && recurrent->rank() == 1;
  return RunLstm(op, cell);
}

Converted TwoWayLstm(Operator& op) {
  constexpr size_t kBackwardWeights = 18;
  constexpr size_t kStates = 35;
  constexpr size_t kExtraX = 39;
  const auto& options = op.Options<wire::TwoWayLstmOptions>();
  const auto [ahead, back] =
      TwoDirections(op, kExtraX, kExtraX + 1 + LstmCell::kForget, options.time_major());
  LstmCell forward = CellWith(options, ahead, kStates);
  forward.extra_weights = kExtraX + 1;
  LstmCell backward = CellWith(options, back, kStates + 2);
  backward.first = kBackwardWeights;
  backward.extra_weights = forward.extra_weights + LstmCell::kGates;
  STROP_ASSIGN_OR_RETURN(Value * first, RunLstm(op, forward));
  STROP_ASSIGN_OR_RETURN(Value * second, RunLstm(op, backward));
  return TwoResults(op, first, second, options.merge_outputs());
}

}  // namespace

Converters LstmConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {BIDIRECTIONAL_SEQUENCE_LSTM, {1, 48}, TwoWayLstm, kStored},
      {LSTM, {1, 24}, SingleLstm, kStored},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, {1, 24}, SequenceLstm, kStored},
  };
}

}  // namespace strop::tflite
