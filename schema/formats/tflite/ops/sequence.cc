#include "schema/formats/tflite/ops/sequence.h"

#include <algorithm>
#include <limits>

#include "schema/formats/tflite/inner_graph.h"
#include "schema/ops/ops.h"

namespace strop::tflite {
namespace {

// Replaces each sequence input with its slice at `time`, and runs one step on those.
absl::StatusOr<Value*> StepAt(Operator& op, const Direction& direction, Value* time,
                              const Step& step) {
  for (const std::optional<size_t> x : {std::optional(direction.x), direction.extra_x}) {
    if (!x) continue;
    const int64_t axis = direction.time_major ? 0 : 1;
    Value* sequence = op.input(*x);
    op.SetInput(*x, time == nullptr ? op.Add(op::kSqueeze, {sequence, op.Ints({axis})})
                                    : op.Add(op::kGather, {sequence, time}, {.axis = axis}));
  }
  absl::StatusOr<Value*> y = step(op);
  STROP_RETURN_IF_ERROR(op.status());
  return y;
}

absl::StatusOr<Value*> RunOneStep(Operator& op, const Direction& direction, const Step& step) {
  Operator once = op.Within(op.scope(), op.inputs());
  STROP_ASSIGN_OR_RETURN(Value * y, StepAt(once, direction, nullptr, step));
  for (const auto& [state, value] : once.new_states()) op.SetState(state, value);
  return op.Unsqueeze(y, {direction.time_major ? 0 : 1});
}

}  // namespace

Value* StateAs(Operator& op, size_t state, std::vector<Value*> sizes) {
  return op.Reshape(op.input(state), op.Join(std::move(sizes)));
}

Value* KeepState(Operator& op, size_t state, Value* value) {
  if (const auto scaling = op.scaling(state); scaling && IsFloat(value->type.element)) {
    value = scaling->Quantize(op, value, op.type(state));
  }
  op.SetState(state, op.Reshape(value, op.Sizes(op.input(state))));
  return value;
}

absl::Status CheckPresent(const Operator& op, const std::vector<size_t>& inputs) {
  for (const size_t input : inputs) {
    if (op.input(input) == nullptr) return Invalid("input ", input, " is missing");
  }
  return absl::OkStatus();
}

absl::StatusOr<Value*> RunThroughTime(Operator& op, const Direction& direction, const Step& step) {
  STROP_RETURN_IF_ERROR(CheckPresent(op, direction.states));
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank(direction.x));
  if (rank != 3) return Invalid("its sequence has the rank ", rank, ", not 3");
  Value* x = op.input(direction.x);
  const int64_t time_axis = direction.time_major ? 0 : 1;
  if (FixedSize(*x, time_axis) == 1) return RunOneStep(op, direction, step);

  InnerGraph body(op.scope());
  Value* time = body.BeginLoopBody();
  std::vector<Value*> inputs(op.inputs().size());
  for (const size_t i : direction.states)
    inputs[i] = body.Pass(op.input(i), op.input(i)->type.shape);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr && op.input(i) != nullptr) inputs[i] = body.Capture(op.input(i));
  }
  Operator inner = op.Within(body.scope(), std::move(inputs));
  if (direction.backwards) time = inner.Add(op::kSub, {inner.Scalar(DataType::kI64, -1), time});
  STROP_ASSIGN_OR_RETURN(Value * slice, StepAt(inner, direction, time, step));
  body.Return(inner.Scalar(DataType::kBool, 1));
  for (const size_t state : direction.states) body.Return(inner.new_states().at(state));
  body.Return(slice);

  Value* steps = op.Size(x, time_axis);
  inputs = body.arguments();
  inputs.insert(inputs.begin(), {op.AsScalar(steps), nullptr});
  const auto carried = static_cast<int>(direction.states.size());
  const std::vector<Value*> results = op.AddWithOutputs(carried + 1, op::kLoop, std::move(inputs),
                                                        {.body = body.graph(), .carried = carried});
  for (int i = 0; i < carried; ++i) op.SetState(direction.states[i], results[i]);
  // Loop's shape rule leaves the number of stacked slices unknown, so a Reshape states it.
  Value* y = results.back();
  y = op.Reshape(y, op.Join({steps, op.Size(x, 1 - time_axis), op.Size(y, 2)}));
  if (direction.backwards) {
    y = op.Add(op::kSlice, {y, op.Ints({-1}), op.Ints({std::numeric_limits<int64_t>::min()}),
                            op.Ints({0}), op.Ints({-1})});
  }
  return direction.time_major ? y : op.Transpose(y, {1, 0, 2});
}

std::pair<Direction, Direction> TwoDirections(const Operator& op, size_t extra_x,
                                              size_t extra_weights, bool time_major) {
  Direction forward{.time_major = time_major};
  Direction backward{.time_major = time_major, .backwards = true};
  if (op.input(extra_x) != nullptr && op.input(extra_weights) != nullptr) {
    forward.extra_x = backward.extra_x = extra_x;
  } else if (op.input(extra_x) != nullptr) {
    backward.x = extra_x;
  }
  return {forward, backward};
}

Outputs TwoResults(Operator& op, Value* forward, Value* backward, bool merge) {
  if (merge) return op.Add(op::kConcat, {forward, backward}, {.axis = -1});
  return std::vector{forward, backward};
}

}  // namespace strop::tflite
