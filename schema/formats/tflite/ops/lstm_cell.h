#pragma once

#include <array>
#include <optional>

#include "schema/formats/tflite/ops/sequence.h"

namespace strop::tflite {

// One direction of an LSTM: its options, and which of the operator's inputs hold what.
struct LstmCell {
  // In the order of the inputs.
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput };
  static constexpr size_t kGates = 4;
  static constexpr std::array kAllGates = {kInput, kForget, kCell, kOutput};
  // The intermediates are the four gates before normalization, then the output before projection.
  static constexpr size_t kHiddenIntermediate = kGates;

  size_t weights(Gate gate) const { return first + gate; }
  size_t recurrent_weights(Gate gate) const { return first + kGates + gate; }
  // The cell gate has none.
  size_t peephole(Gate gate) const { return first + 2 * kGates + (gate == kOutput ? 2 : gate); }
  size_t bias(Gate gate) const { return first + 3 * kGates - 1 + gate; }
  size_t projection() const { return bias(kOutput) + 1; }
  size_t projection_bias() const { return projection() + 1; }
  size_t output_state() const { return direction.states[0]; }
  size_t cell_state() const { return direction.states[1]; }

  // Without an input gate (CIFG), 1 - forget gate takes its place.
  bool HasInputGate(const Operator& op) const { return op.input(weights(kInput)) != nullptr; }
  bool HasPeepholes(const Operator& op) const { return op.input(peephole(kOutput)) != nullptr; }
  bool HasNorms(const Operator& op) const { return norms && op.input(*norms + kForget); }
  // Whether it is a textbook LSTM, with or without peepholes.
  bool IsPlain(const Operator& op) const {
    return HasInputGate(op) && !HasNorms(op) && !diagonal_recurrence && !direction.extra_x &&
           op.input(projection()) == nullptr;
  }

  // Refuses an operator that lacks an input which its other inputs call for.
  absl::Status Check(const Operator& op) const;
  // Adds one time step, as a Step of sequence.h: float, hybrid or integer. Requires Check.
  absl::StatusOr<Value*> Advance(Operator& op) const;

  Direction direction;
  size_t first = 1;
  // The first of four inputs each: the scales of layer normalization, and the weights of `extra_x`.
  std::optional<size_t> norms;
  size_t extra_weights = 0;

  wire::Activation activation = wire::Activation::Tanh;
  // 0 for none.
  float cell_clip = 0;
  float projection_clip = 0;
  bool asymmetric = false;
  bool diagonal_recurrence = false;
};

}  // namespace strop::tflite
