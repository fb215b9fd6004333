// Operators that reduce along axes, and cumulative sums.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct ReduceParams {
  bool keepdims = true;
  bool noop_with_empty_axes = false;

  void Describe(Fields& fields) {
    fields.Add("keepdims", keepdims);
    fields.Add("noop_with_empty_axes", noop_with_empty_axes);
  }
};

struct ArgReduceParams {
  int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("keepdims", keepdims);
    fields.Add("select_last_index", select_last_index);
  }
};

struct CumSumParams {
  bool exclusive = false;
  bool reverse = false;

  void Describe(Fields& fields) {
    fields.Add("exclusive", exclusive);
    fields.Add("reverse", reverse);
  }
};

namespace op {
inline constexpr Op<ReduceParams> kReduceL1("ReduceL1");
inline constexpr Op<ReduceParams> kReduceL2("ReduceL2");
inline constexpr Op<ReduceParams> kReduceLogSum("ReduceLogSum");
inline constexpr Op<ReduceParams> kReduceLogSumExp("ReduceLogSumExp");
inline constexpr Op<ReduceParams> kReduceMax("ReduceMax");
inline constexpr Op<ReduceParams> kReduceMean("ReduceMean");
inline constexpr Op<ReduceParams> kReduceMin("ReduceMin");
inline constexpr Op<ReduceParams> kReduceProd("ReduceProd");
inline constexpr Op<ReduceParams> kReduceSum("ReduceSum");
inline constexpr Op<ReduceParams> kReduceSumSquare("ReduceSumSquare");
inline constexpr Op<ArgReduceParams> kArgMax("ArgMax", OnnxSince{1});
inline constexpr Op<ArgReduceParams> kArgMin("ArgMin", OnnxSince{1});
inline constexpr Op<CumSumParams> kCumSum("CumSum", OnnxSince{1});
}  // namespace op

// The axes that a Reduce operator works along, counted from the front and sorted. `given` is its
// input 1, which has passed CheckAxes, or empty if that is omitted. Never allocates.
Dims ReducedAxes(DimSpan given, int64_t rank, const ReduceParams& params);

}  // namespace strop
