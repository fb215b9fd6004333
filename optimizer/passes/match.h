// Questions that rules ask about values. Each takes null, and answers no.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// The value's producer, if it is this operator.
Node* ProducedBy(const Value* value, absl::string_view op);

// The one element of a constant.
std::optional<double> ScalarOf(const Value* value);

// The elements of an integer constant.
std::optional<Dims> IntsOf(const Value* value);

// Whatever the symbols turn out to be.
bool ProvablySameShape(const Value* a, const Value* b);

// One number for each of `channels`, if the value is a constant which, broadcast to `rank` axes,
// varies along `axis` at most.
std::optional<std::vector<double>> PerChannel(const Value* value, int64_t rank, int64_t axis,
                                              int64_t channels);

// The amounts that a Pad adds to every axis: all those at the start, then all those at the end.
std::optional<Dims> PadAmounts(const Node& pad);

}  // namespace strop
