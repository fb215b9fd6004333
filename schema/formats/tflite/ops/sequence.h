// What recurrent operators share: state that is changed in place, and steps through time.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "schema/formats/tflite/converters.h"

namespace strop::tflite {

// An input that holds state, as stored and in the given shape. TFLite checks only its size.
Value* StateAs(Operator& op, size_t state, std::vector<Value*> sizes);
// Gives it a new value, which is quantized if it must be. Returns that, in the shape of `value`.
Value* KeepState(Operator& op, size_t state, Value* value);

absl::Status CheckPresent(const Operator& op, const std::vector<size_t>& inputs);

// One direction of a recurrent operator. The numbers are those of the operator's inputs.
struct Direction {
  size_t x = 0;
  // A second sequence with weights of its own.
  std::optional<size_t> extra_x;
  std::vector<size_t> states;
  bool time_major = true;
  bool backwards = false;
};

// Gets the operator with [batch, features] in place of each sequence. It keeps the new states, and
// returns the output.
using Step = std::function<absl::StatusOr<Value*>(Operator& op)>;

absl::StatusOr<Value*> RunThroughTime(Operator& op, const Direction& direction, const Step& step);

// The two directions of a bidirectional operator, without their states. If input `extra_x` has no
// weights, it is what the backward pass reads in place of input 0.
std::pair<Direction, Direction> TwoDirections(const Operator& op, size_t extra_x,
                                              size_t extra_weights, bool time_major);
Outputs TwoResults(Operator& op, Value* forward, Value* backward, bool merge);

}  // namespace strop::tflite
