// The recurrent operators without gates.
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/formats/tflite/ops/sequence.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/movement/slicing.h"

namespace strop::tflite {
namespace {

// From `weights` on, the inputs are: weights, recurrent weights, bias, state.
template <typename Table>
Step RnnStep(size_t weights, const Direction& direction = {}, size_t extra_weights = 0) {
  return [=](Operator& op) -> absl::StatusOr<Value*> {
    const auto& options = op.Options<Table>();
    const size_t recurrent = weights + 1;
    const size_t state = weights + 3;
    Value* x = op.input(direction.x);
    Value* last = StateAs(op, state, {op.Size(x, 0), op.Size(op.input(recurrent), 1)});
    STROP_ASSIGN_OR_RETURN(Value * sum,
                           Dense(op, x, weights, op.input(weights + 2), options.asymmetric()));
    if (direction.extra_x) {
      STROP_RETURN_IF_ERROR(CheckPresent(op, {extra_weights}));
      STROP_ASSIGN_OR_RETURN(Value * extra, Dense(op, op.input(*direction.extra_x), extra_weights,
                                                  nullptr, options.asymmetric()));
      sum = op.Add(op::kAdd, {sum, extra});
    }
    STROP_ASSIGN_OR_RETURN(Value * echo, Dense(op, last, recurrent, nullptr, options.asymmetric()));
    STROP_ASSIGN_OR_RETURN(Value * y,
                           op.Activate(op.Add(op::kAdd, {sum, echo}), options.activation()));
    return KeepState(op, state, y);
  };
}

Converted SingleRnn(Operator& op) { return RnnStep<wire::RnnOptions>(1)(op); }

Converted SequenceRnn(Operator& op) {
  const bool time_major = op.Options<wire::SequenceRnnOptions>().time_major();
  return RunThroughTime(op, {.states = {4}, .time_major = time_major},
                        RnnStep<wire::SequenceRnnOptions>(1));
}

Converted TwoWayRnn(Operator& op) {
  constexpr size_t kForward = 1;
  constexpr size_t kBackward = 5;
  constexpr size_t kExtraX = 9;
  const auto& options = op.Options<wire::TwoWayRnnOptions>();
  const auto run = [&](Direction direction, size_t weights, size_t extra_weights) {
    direction.states = {weights + 3};
    return RunThroughTime(op, direction,
                          RnnStep<wire::TwoWayRnnOptions>(weights, direction, extra_weights));
  };
  const auto [forward, backward] = TwoDirections(op, kExtraX, kExtraX + 1, options.time_major());
  STROP_ASSIGN_OR_RETURN(Value * first, run(forward, kForward, kExtraX + 1));
  STROP_ASSIGN_OR_RETURN(Value * second, run(backward, kBackward, kExtraX + 2));
  return TwoResults(op, first, second, options.merge_outputs());
}

// Each filter remembers its last features, and weights them by age. A unit adds up `rank` filters.
Converted Svdf(Operator& op) {
  enum Input : uint8_t { kX, kFeatureWeights, kTimeWeights, kBias, kState };
  const auto& options = op.Options<wire::SvdfOptions>();
  STROP_RETURN_IF_ERROR(CheckPresent(op, {kState}));
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  if (options.rank() < 1) return Invalid("its rank is ", options.rank());
  Value* batch = op.Size(op.input(kX), 0);
  Value* filters = op.Size(op.input(kTimeWeights), 0);
  Value* ages = op.Size(op.input(kTimeWeights), 1);
  STROP_ASSIGN_OR_RETURN(Value * features, Dense(op, op.RealInput(kX), kFeatureWeights, nullptr,
                                                 options.asymmetric()));
  const std::optional<Scaling> scaling = op.scaling(kState);
  if (scaling) features = scaling->Quantize(op, features, op.type(kState));
  Value* older = op.Add(
      op::kSlice, {StateAs(op, kState, {batch, filters, ages}), op.Ints({1}), ages, op.Ints({2})});
  Value* memory =
      KeepState(op, kState, op.Add(op::kConcat, {older, op.Unsqueeze(features, {2})}, {.axis = 2}));
  if (scaling) memory = scaling->Dequantize(op, memory);

  Value* rank = op.Ints({options.rank()});
  Value* terms = op.Reshape(op.Add(op::kMul, {memory, RealWeights(op, kTimeWeights)}),
                            op.Join({batch, op.Calculate(op::kDiv, {filters, rank}),
                                     op.Calculate(op::kMul, {ages, rank})}));
  Value* y = op.Add(op::kReduceSum, {terms, op.Ints({2})}, {.keepdims = false});
  if (Value* bias = RealBias(op, op.input(kBias), scaling, op.scaling(kTimeWeights))) {
    y = op.Add(op::kAdd, {y, bias});
  }
  // The integer form has no activation but the range of its output.
  return op.Activate(y, scaling ? wire::Activation::None : options.activation());
}

}  // namespace

Converters RnnConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {BIDIRECTIONAL_SEQUENCE_RNN, {9, 12}, TwoWayRnn, kStored},
      {RNN, 5, SingleRnn, kStored},
      {SVDF, {3, 5}, Svdf, kStored},
      {UNIDIRECTIONAL_SEQUENCE_RNN, 5, SequenceRnn, kStored},
  };
}

}  // namespace strop::tflite
