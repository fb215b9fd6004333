// What is known of one entry of a tensor of indices that the file computes, such as the begins of
// a SLICE. Converters assemble these from scalars, which can be traced and compared.
#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// Whether the value holds exactly `count` int32 or int64 numbers.
bool HoldsIndices(const Value& value, int64_t count);

// The entry in terms of sizes, and of symbols for the numbers that are data. Equal formulas are
// equal numbers. Those symbols may be negative, so Dim::IsNonNegative does not apply.
Dim EntryFormula(Value* indices, int64_t place);

// The entry as a tensor of one element, taken from where it is first computed.
Value* EntryValue(Operator& op, Value* indices, int64_t place);

// The same as an index for Gather or ScatterND, which refuse it if it is negative, where they would
// count it from the end.
Value* ForwardIndex(Operator& op, Value* indices, int64_t place);

}  // namespace strop::tflite
