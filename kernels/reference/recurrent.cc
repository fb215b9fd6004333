#include "schema/ops/recurrent.h"

#include <algorithm>

#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop {
namespace {

// One sequence of the batch in one direction.
class SequenceWalk {
 public:
  static constexpr int kScratchRows = 4;

  SequenceWalk(const KernelCall& call, const Recurrence& layer, int64_t direction, int64_t item)
      : call_(call),
        layer_(layer),
        functions_(layer.functions[direction]),
        direction_(direction),
        item_(item),
        h_(reinterpret_cast<double*>(call.scratch)),
        c_(h_ + layer.hidden),
        next_h_(c_ + layer.hidden),
        reset_h_(next_h_ + layer.hidden),
        x_(reset_h_ + layer.hidden),
        is_quantized_(call.problem.Is(op::kDynamicQuantizedLSTM)) {}

  void Run() {
    const auto* lengths = call_.In<int32_t>(Recurrence::kLengths);
    const int64_t length = lengths != nullptr ? lengths[item_] : layer_.steps;
    const bool is_absent = lengths != nullptr && length == 0;
    const int64_t state = layer_.StateRow(direction_, item_) * layer_.hidden;
    for (int64_t unit = 0; unit < layer_.hidden; ++unit) {
      h_[unit] = is_absent ? 0 : OrZero(Recurrence::kInitialH, state + unit);
      c_[unit] = is_absent ? 0 : OrZero(Recurrence::kInitialC, state + unit);
    }
    for (int64_t turn = 0; turn < layer_.steps; ++turn) {
      step_ = turn < length ? layer_.StepAt(direction_, turn, length) : turn;
      if (turn < length) Step();
      const int64_t row = layer_.OutputRow(step_, direction_, item_) * layer_.hidden;
      for (int64_t unit = 0; unit < layer_.hidden; ++unit) {
        call_.Write<double>().Set(row + unit, turn < length ? h_[unit] : 0);
      }
    }
    for (size_t output = 1; output < call_.outputs.size(); ++output) {
      for (int64_t unit = 0; unit < layer_.hidden; ++unit) {
        call_.Write<double>(output).Set(state + unit, output == 1 ? h_[unit] : c_[unit]);
      }
    }
  }

 private:
  void Step() {
    const bool is_gru = layer_.cell == Recurrence::Cell::kGru;
    const int64_t x_start = layer_.InputRow(step_, item_) * layer_.input_size;
    for (int64_t i = 0; i < layer_.input_size; ++i) x_[i] = call_.Read<double>()[x_start + i];
    if (is_quantized_) {
      RoundByRange(x_, layer_.input_size);
      RoundByRange(h_, layer_.hidden);
    }
    for (int64_t unit = 0; is_gru && unit < layer_.hidden; ++unit) {
      reset_h_[unit] = h_[unit] * Gate(0, FromBoth(1, unit));
    }
    for (int64_t unit = 0; unit < layer_.hidden; ++unit) {
      next_h_[unit] = layer_.cell == Recurrence::Cell::kLstm ? LstmUnit(unit)
                      : is_gru                               ? GruUnit(unit)
                                                             : Gate(0, FromBoth(0, unit));
    }
    std::swap(h_, next_h_);
  }

  double GruUnit(int64_t unit) const {
    const double update = Gate(0, FromBoth(0, unit));
    const double past = layer_.linear_before_reset
                            ? Gate(0, FromBoth(1, unit)) * FromState(2, unit, h_)
                            : FromState(2, unit, reset_h_);
    return (1 - update) * Gate(1, FromInput(2, unit) + past) + update * h_[unit];
  }

  double LstmUnit(int64_t unit) {
    const auto peeping = [&](int64_t gate) {
      double sum = FromBoth(gate, unit);
      if (call_.has_input(Recurrence::kPeepholes)) {
        const int64_t index = (direction_ * 3 + gate) * layer_.hidden + unit;
        sum += call_.Read<double>(Recurrence::kPeepholes)[index] * c_[unit];
      }
      return Gate(0, sum);
    };
    const double input = peeping(0);
    const double forget = layer_.input_forget ? 1 - input : peeping(2);
    c_[unit] = std::clamp<double>(forget * c_[unit] + input * Gate(1, FromBoth(3, unit)),
                                  -layer_.cell_clip, layer_.cell_clip);
    return peeping(1) * functions_[2].Apply(c_[unit]);
  }

  double Gate(int function, double sum) const {
    return functions_[function].Apply(std::clamp<double>(sum, -layer_.clip, layer_.clip));
  }

  double FromBoth(int64_t gate, int64_t unit) const {
    return FromInput(gate, unit) + FromState(gate, unit, h_);
  }

  double FromInput(int64_t gate, int64_t unit) const {
    return OrZero(Recurrence::kBias, Row(2 * direction_, gate, unit)) +
           Dot(x_, Recurrence::kW, Row(direction_, gate, unit));
  }

  double FromState(int64_t gate, int64_t unit, const double* state) const {
    return OrZero(Recurrence::kBias, Row(2 * direction_ + 1, gate, unit)) +
           Dot(state, Recurrence::kR, Row(direction_, gate, unit));
  }

  double Dot(const double* x, Recurrence::Input input, int64_t row) const {
    const ElementReader<double> weights = call_.Read<double>(input);
    const int64_t length = call_.input(input).dims[2];
    const int scales = DynamicLstmParams::ScalesOf(input);
    const double zero_point = OrZero(scales + 1, row);
    double sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += x[i] * (weights[row * length + i] - zero_point);
    return is_quantized_ ? sum * OrZero(scales, row) : sum;
  }

  // Quantizes and dequantizes.
  void RoundByRange(double* row, int64_t length) const {
    FloatBounds bounds;
    for (int64_t i = 0; i < length; ++i) bounds.Include(static_cast<float>(row[i]));
    const RangeQuantization range =
        RangeQuantization::Of(bounds.low, bounds.high, call_.params<DynamicLstmParams>().symmetric);
    for (int64_t i = 0; i < length; ++i) {
      row[i] = double{range.scale} * range.Centred(static_cast<float>(row[i]));
    }
  }

  int64_t Row(int64_t block, int64_t gate, int64_t unit) const {
    return (block * layer_.gates + gate) * layer_.hidden + unit;
  }

  double OrZero(size_t input, int64_t index) const {
    return call_.has_input(input) ? call_.Read<double>(input)[index] : 0;
  }

  const KernelCall& call_;
  const Recurrence& layer_;
  const Recurrence::Functions& functions_;
  int64_t direction_;
  int64_t item_;
  int64_t step_ = 0;
  double* h_;
  double* c_;
  double* next_h_;
  double* reset_h_;
  double* x_;
  bool is_quantized_;
};

absl::Status WalkSequences(const Recurrence& layer, const KernelCall& call, Region /*whole*/) {
  STROP_RETURN_IF_ERROR(layer.CheckLengths(call.In<int32_t>(Recurrence::kLengths)));
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    for (int64_t item = 0; item < layer.batch; ++item) {
      SequenceWalk(call, layer, direction, item).Run();
    }
  }
  return absl::OkStatus();
}

absl::Status BindReferenceRecurrence(const Problem& problem, Binder& binder) {
  const Recurrence* layer = binder.Keep(Recurrence::Of(problem));
  binder.AddScratch((layer->hidden * SequenceWalk::kScratchRows + layer->input_size) *
                    sizeof(double));
  binder.AddPhase<WalkSequences>(layer);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceRecurrentKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kRNN, op::kGRU, op::kLSTM, op::kDynamicQuantizedLSTM}) {
    kernels.push_back({.op = op, .bind = BindReferenceRecurrence});
  }
}

}  // namespace strop
