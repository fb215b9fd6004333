// RNN, GRU and LSTM, as ONNX defines them:
//
//   (X, W, R, B?, sequence_lens?, initial_h?, initial_c?, P?) -> Y, Y_h?, Y_c?
//
// Gates are in the order z, r, h (GRU) and i, o, f, c (LSTM). `clip` limits what goes into a gate's
// function. LSTM also has TFLite's `cell_clip`, which if positive limits the cell state. Y is zero
// past a sequence's length, and so are the last states of a sequence whose given length is 0.
#pragma once

#include <array>
#include <limits>

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"

namespace strop {

struct RecurrentParams {
  enum class Direction : uint8_t { kForward, kReverse, kBidirectional };

  Direction direction = Direction::kForward;
  std::optional<int64_t> hidden_size;
  bool batch_first = false;
  std::optional<float> clip;
  // The gates' functions by ONNX's names, and the numbers that some of them take, in order.
  std::optional<std::vector<std::string>> activations;
  std::optional<std::vector<float>> activation_alpha;
  std::optional<std::vector<float>> activation_beta;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kDirectionNames[] = {"forward", "reverse", "bidirectional"};
    fields.OneOf("direction", direction, kDirectionNames);
    fields.Add("hidden_size", hidden_size);
    fields.Add("layout", batch_first);
    fields.Add("clip", clip);
    fields.Add("activations", activations);
    fields.Add("activation_alpha", activation_alpha);
    fields.Add("activation_beta", activation_beta);
  }
};

struct GruParams {
  RecurrentParams layer;
  bool linear_before_reset = false;

  void Describe(Fields& fields) {
    fields.Include(layer);
    fields.Add("linear_before_reset", linear_before_reset);
  }
};

struct LstmParams {
  RecurrentParams layer;
  bool input_forget = false;
  float cell_clip = 0;

  void Describe(Fields& fields) {
    fields.Include(layer);
    fields.Add("input_forget", input_forget);
    fields.Add("cell_clip", cell_clip);
  }
};

namespace op {
inline constexpr Op<RecurrentParams> kRNN("RNN", OnnxSince{7});
inline constexpr Op<GruParams> kGRU("GRU", OnnxSince{7});
inline constexpr Op<LstmParams> kLSTM("LSTM");
}  // namespace op

struct GateFunction {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  Kind kind = Kind::kSigmoid;
  float alpha = 0;
  float beta = 0;

  double Apply(double x) const;
};

// The three operators in one form.
struct Recurrence {
  enum class Cell : uint8_t { kRnn, kGru, kLstm };
  enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };
  // The gates' activations, which ONNX calls f, g and h.
  using Functions = std::array<GateFunction, 3>;

  Cell cell = Cell::kRnn;
  int64_t gates = 1;
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t input_size = 0;
  int64_t hidden = 0;
  int64_t directions = 1;
  bool last_direction_is_reverse = false;
  bool batch_first = false;
  bool linear_before_reset = false;
  bool input_forget = false;
  float clip = std::numeric_limits<float>::infinity();
  float cell_clip = std::numeric_limits<float>::infinity();
  // By direction.
  std::array<Functions, 2> functions;

  static Recurrence Of(const Problem& problem);

  // Refuses a length outside 0..steps. `lengths` may be null.
  absl::Status CheckLengths(const int32_t* lengths) const;

  // The time step that a direction processes in iteration `turn`. A reverse one starts at the end.
  int64_t StepAt(int64_t direction, int64_t turn, int64_t length) const {
    return last_direction_is_reverse && direction == directions - 1 ? length - 1 - turn : turn;
  }
  // X, Y and the states as matrices, with rows of `input_size` or `hidden` elements.
  int64_t InputRow(int64_t step, int64_t item) const {
    return batch_first ? item * steps + step : step * batch + item;
  }
  int64_t OutputRow(int64_t step, int64_t direction, int64_t item) const {
    return batch_first ? (item * steps + step) * directions + direction
                       : (step * directions + direction) * batch + item;
  }
  int64_t StateRow(int64_t direction, int64_t item) const {
    return batch_first ? item * directions + direction : direction * batch + item;
  }
};

}  // namespace strop
