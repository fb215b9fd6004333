// What a problem's constant inputs tell about it.
#pragma once

#include "schema/ops/problem.h"
#include "schema/support/status.h"

namespace strop {

// Of a Reduce operator, counted from the front and sorted. Unsupported unless they are constant.
absl::StatusOr<Dims> ConstantReducedAxes(const Problem& problem);

// Whether a quantized product's weights still fit in a signed byte without their zero points. Only
// such weights can be multiplied as bytes.
bool HasCentredWeights(const Problem& problem);

// Whether the numbers are like those that training leaves: varied, and not simple fractions. Sums
// with such numbers are rounded in any case. It looks at a sample only.
bool LooksLearned(const Constant& numbers);

// Whether these filters, one per index of axis 0, were designed to count, average or take
// differences: each has simple fractions only, or weights of one size. Their sums are often exact.
bool AreDesignedFilters(const Constant& weights);

}  // namespace strop
