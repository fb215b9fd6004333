// Pattern matching for rewrite rules. A null value is allowed, and matches nothing.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// The value's producer, if it is this operator.
Node* ProducedBy(const Value* value, OpId op);

// The node's inputs, with one of them replaced or added.
std::vector<Value*> InputsWith(const Node& node, size_t index, Value* input);

// The one element of a constant.
std::optional<double> ScalarOf(const Value* value);

// The elements of an integer constant.
std::optional<Dims> IntsOf(const Value* value);

// Whether the shapes are equal for all values of their dynamic dimensions.
bool ProvablySameShape(const Value* a, const Value* b);

// The value as `channels` numbers, if it is a constant that, broadcast to `rank` axes, varies along
// no axis but `axis`.
std::optional<std::vector<double>> PerChannel(const Value* value, int64_t rank, int64_t axis,
                                              int64_t channels);

// The amounts that a Pad adds to every axis: all those at the start, then all those at the end.
std::optional<Dims> PadAmounts(const Node& pad);

// Decomposed operators are recognized in float32 only, since their constants are no more precise
// than that.
inline bool MakesFloat32(const Node& node) { return node.output()->type.element == DataType::kF32; }

// The one input that is not a constant, if the node is an activation or arithmetic on floats.
Value* OnlyVariableOperand(const Node& node);

// Two values that an operator combines.
struct Operands {
  Node* node;
  Value* first;
  Value* second;
};

// The operands of the value's producer if it is this binary operator; in both orders if it
// commutes.
std::vector<Operands> OperandsOf(const Value* value, OpId op);

// op(operand, scalar), with a constant that adds no axis.
struct WithScalar {
  Node* node;
  Value* operand;
  double scalar;
};
std::optional<WithScalar> WithScalarOperand(const Value* value, OpId op);

// The x of 1 / x, however that is written.
Value* Inverted(const Value* value);

// A reduction whose result keeps the reduced axes, or is given them back by a reshape.
struct KeptReduction {
  std::vector<Node*> nodes;
  Value* input;
  // Sorted.
  Dims axes;
};
std::optional<KeptReduction> ReductionBehind(const Value* value, OpId op);

// The permutation of the Transpose that produces the value. Nothing if there is none, or its rank
// is unknown.
std::optional<Dims> PermutationBehind(const Value* value);

// The permutation that swaps the last two of `rank` axes.
Dims LastTwoSwapped(int64_t rank);

// A constant shape input with which Reshape takes `input` to `target`, using 0 or -1 for dynamic
// dimensions. Nothing if those cannot express it.
std::optional<Dims> ReshapeTarget(const Value& input, const Shape& target);

}  // namespace strop
