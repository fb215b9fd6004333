// The rows that a softmax or a layer normalization works on: the axes from its own to the last.
#pragma once

#include "schema/graph/problem.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/shape_rules.h"

namespace strop::simd {

inline int64_t FirstAxisOfRow(const Problem& problem) {
  const auto* norm = problem.params.Find<LayerNormParams>();
  const int64_t axis = norm != nullptr ? norm->axis : problem.params.Get<SoftmaxParams>().axis;
  return WrapAxis(axis, problem.input().rank());
}

inline int64_t RowLength(const Problem& problem) {
  return ElementCount(DimSpan(problem.input().dims).subspan(FirstAxisOfRow(problem)));
}

}  // namespace strop::simd
