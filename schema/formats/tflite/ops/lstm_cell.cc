// One step of an LSTM, decomposed. The integer form is the same, with each value rounded to the
// fixed-point format in which TFLite holds it.
#include "schema/formats/tflite/ops/lstm_cell.h"

#include <algorithm>
#include <cmath>

#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/formats/tflite/ops/integer_lstm.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::tflite {
namespace {

using Gate = LstmCell::Gate;

// The int16 scales of the inputs and outputs of sigmoid and tanh.
constexpr float kGateInputStep = 0x1p-12F;
constexpr float kGateOutputStep = 0x1p-15F;

class LstmStep {
 public:
  LstmStep(Operator& op, const LstmCell& cell)
      : op_(op),
        cell_(cell),
        is_integer_(!IsFloat(op.type(cell.direction.x))),
        activation_(is_integer_ ? wire::Activation::Tanh : cell.activation),
        x_(op.RealInput(cell.direction.x)),
        last_output_(RealState(cell.output_state(), cell.diagonal_recurrence ? 0 : 1)),
        memory_(RealState(cell.cell_state(), 0)) {}

  absl::StatusOr<Value*> Import() {
    STROP_RETURN_IF_ERROR(UpdateMemory());
    STROP_ASSIGN_OR_RETURN(Value * gate, GateValue(LstmCell::kOutput));
    STROP_ASSIGN_OR_RETURN(Value * shown, op_.Activate(memory_, activation_));
    Value* hidden = op_.Add(op::kMul, {gate, Rounded(shown, kGateOutputStep)});
    STROP_ASSIGN_OR_RETURN(Value * y, is_integer_ ? IntegerOutput(hidden) : FloatOutput(hidden));
    return KeepState(op_, cell_.output_state(), y);
  }

 private:
  // A state input as floats, [batch, n], where n is the size of `axis` of the recurrent weights.
  Value* RealState(size_t state, int64_t axis) {
    Value* recurrent = op_.input(cell_.recurrent_weights(LstmCell::kOutput));
    Value* stored = StateAs(op_, state, {op_.Size(x_, 0), op_.Size(recurrent, axis)});
    return is_integer_ ? op_.scaling(state)->Dequantize(op_, stored) : stored;
  }

  Value* Rounded(Value* real, float step) {
    if (!is_integer_) return real;
    const Scaling scaling = Scaling::Of(step);
    return scaling.Dequantize(op_, scaling.Quantize(op_, real, DataType::kI16));
  }

  Value* Clipped(Value* value, double limit) {
    return limit > 0 ? op_.Clip(value, -limit, limit) : value;
  }

  absl::StatusOr<Value*> Gemm(Value* x, size_t weights, Value* bias = nullptr) {
    return Dense(op_, x, weights, bias, cell_.asymmetric);
  }

  absl::StatusOr<Value*> GateSum(Gate gate, Value* bias, float step) {
    STROP_ASSIGN_OR_RETURN(Value * sum, Gemm(x_, cell_.weights(gate), bias));
    if (const std::optional<size_t> extra_x = cell_.direction.extra_x) {
      STROP_ASSIGN_OR_RETURN(Value * extra,
                             Gemm(op_.RealInput(*extra_x), cell_.extra_weights + gate));
      sum = op_.Add(op::kAdd, {sum, extra});
    }
    const size_t recurrent = cell_.recurrent_weights(gate);
    STROP_ASSIGN_OR_RETURN(Value * echo,
                           cell_.diagonal_recurrence
                               ? op_.Add(op::kMul, {last_output_, RealWeights(op_, recurrent)})
                               : Gemm(last_output_, recurrent));
    sum = Rounded(op_.Add(op::kAdd, {echo, Rounded(sum, step)}), step);
    if (gate == LstmCell::kCell || !cell_.HasPeepholes(op_)) return sum;
    Value* peep = op_.Add(op::kMul, {memory_, RealWeights(op_, cell_.peephole(gate))});
    return Rounded(op_.Add(op::kAdd, {sum, peep}), step);
  }

  absl::StatusOr<Value*> NormalizedGateSum(Gate gate) {
    constexpr float kEpsilon = 1e-8F;
    // The scale at which an integer operator holds normalized values.
    constexpr float kNormalizedStep = 0x1p-10F;
    const std::optional<Scaling> format = op_.intermediate_scaling(gate);
    if (is_integer_ && !format) return Invalid("intermediate ", gate, " has no scale");
    STROP_ASSIGN_OR_RETURN(Value * sum, GateSum(gate, nullptr, format ? format->scales[0] : 0));
    const size_t norm = *cell_.norms + gate;
    Value* bias =
        RealBias(op_, op_.input(cell_.bias(gate)), Scaling::Of(kNormalizedStep), op_.scaling(norm));
    return Rounded(
        op_.Add(op::kLayerNormalization, {sum, op_.RealInput(norm), bias}, {.epsilon = kEpsilon}),
        kGateInputStep);
  }

  absl::StatusOr<Value*> PlainGateSum(Gate gate) {
    Value* bias = RealBias(op_, op_.input(cell_.bias(gate)), op_.scaling(cell_.direction.x),
                           op_.scaling(cell_.weights(gate)));
    return GateSum(gate, bias, kGateInputStep);
  }

  absl::StatusOr<Value*> GateValue(Gate gate) {
    STROP_ASSIGN_OR_RETURN(Value * sum,
                           cell_.HasNorms(op_) ? NormalizedGateSum(gate) : PlainGateSum(gate));
    STROP_ASSIGN_OR_RETURN(Value * value, gate == LstmCell::kCell ? op_.Activate(sum, activation_)
                                                                  : op_.Add(op::kSigmoid, {sum}));
    return Rounded(value, kGateOutputStep);
  }

  absl::Status UpdateMemory() {
    STROP_ASSIGN_OR_RETURN(Value * forget, GateValue(LstmCell::kForget));
    STROP_ASSIGN_OR_RETURN(Value * candidate, GateValue(LstmCell::kCell));
    Value* admit = nullptr;
    if (cell_.HasInputGate(op_)) {
      STROP_ASSIGN_OR_RETURN(admit, GateValue(LstmCell::kInput));
    } else {
      Value* one = op_.Scalar(forget->type.element, is_integer_ ? 1 - kGateOutputStep : 1);
      admit = Rounded(op_.Add(op::kSub, {one, forget}), kGateOutputStep);
    }
    const std::optional<Scaling> scaling = op_.scaling(cell_.cell_state());
    const float step = scaling ? scaling->scales[0] : 0;
    Value* sum = op_.Add(op::kAdd, {Rounded(op_.Add(op::kMul, {forget, memory_}), step),
                                    Rounded(op_.Add(op::kMul, {admit, candidate}), step)});
    memory_ = KeepState(op_, cell_.cell_state(), Clipped(sum, cell_.cell_clip));
    if (is_integer_) memory_ = scaling->Dequantize(op_, memory_);
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> FloatOutput(Value* hidden) {
    if (op_.input(cell_.projection()) == nullptr) return hidden;
    STROP_ASSIGN_OR_RETURN(Value * y,
                           Gemm(hidden, cell_.projection(), op_.input(cell_.projection_bias())));
    return Clipped(y, cell_.projection_clip);
  }

  absl::StatusOr<Value*> IntegerOutput(Value* hidden) {
    const DataType type = op_.type(cell_.output_state());
    const Scaling output = *op_.scaling(cell_.output_state());
    Scaling inner = op_.intermediate_scaling(LstmCell::kHiddenIntermediate).value_or(output);
    if (op_.input(cell_.projection()) == nullptr) return inner.Quantize(op_, hidden, type);
    // Before a projection TFLite negates the zero point, and after it clips the stored numbers.
    const int64_t largest = Saturation::Of(type).max;
    inner.zero_points[0] = std::clamp(-inner.zero_points[0], -largest, largest);
    Value* bias =
        RealBias(op_, op_.input(cell_.projection_bias()), inner, op_.scaling(cell_.projection()));
    STROP_ASSIGN_OR_RETURN(Value * y, Gemm(inner.Dequantize(op_, inner.Quantize(op_, hidden, type)),
                                           cell_.projection(), bias));
    const double limit = std::floor(cell_.projection_clip / output.scales[0]);
    return Clipped(output.Quantize(op_, y, type), std::min(limit, static_cast<double>(largest)));
  }

  Operator& op_;
  const LstmCell& cell_;
  bool is_integer_;
  wire::Activation activation_;
  Value* x_;
  Value* last_output_;
  Value* memory_;
};

}  // namespace

absl::Status LstmCell::Check(const Operator& op) const {
  std::vector<size_t> needed = direction.states;
  for (const Gate gate : kAllGates) {
    if (gate == kInput && !HasInputGate(op)) continue;
    needed.insert(needed.end(), {weights(gate), recurrent_weights(gate), bias(gate)});
    if (HasPeepholes(op) && gate != kCell) needed.push_back(peephole(gate));
    if (HasNorms(op)) needed.push_back(*norms + gate);
    if (direction.extra_x) needed.push_back(extra_weights + gate);
  }
  STROP_RETURN_IF_ERROR(CheckPresent(op, needed));
  if (IsFloat(op.type(direction.x))) return absl::OkStatus();
  if (!op.scaling(direction.x) || !op.scaling(output_state()) || !op.scaling(cell_state())) {
    return Invalid("its input is ", NameOf(op.type(direction.x)),
                   ", so that and both states need scales");
  }
  if (Items(op.stored().intermediates()).size() > kHiddenIntermediate + 1) {
    return Unsupported("the integer form with 8-bit gates is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<Value*> LstmCell::Advance(Operator& op) const {
  if (FitsIntegerLstmNode(op, *this)) return AddIntegerLstmStep(op, *this);
  return LstmStep(op, *this).Import();
}

}  // namespace strop::tflite
