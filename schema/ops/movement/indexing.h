// Gathers, scatters and other operators whose indices are data. Their kernels check the indices.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct GatherParams {
  int64_t axis = 0;

  void Describe(Fields& fields) { fields.Add("axis", axis); }
};

struct GatherNdParams {
  int64_t batch_dims = 0;

  void Describe(Fields& fields) { fields.Add("batch_dims", batch_dims); }
};

// Updates are applied in order, so without a reduction the last one for an index wins.
struct ScatterParams {
  enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

  Reduction reduction = Reduction::kNone;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kReductionNames[] = {"none", "add", "mul", "max", "min"};
    fields.OneOf("reduction", reduction, kReductionNames);
  }
};

struct ScatterElementsParams {
  GatherParams along;
  ScatterParams scatter;

  void Describe(Fields& fields) {
    fields.Include(along);
    fields.Include(scatter);
  }
};

// TensorScatter(cache, rows, starts?, length?) writes `rows` into `cache` along `axis`. Entry b of
// the batch gets them from position starts[b] on; one start serves all entries, and none means 0.
// Rows that fall outside the cache are an error or, if `circular`, wrap around.
//
// Beyond ONNX's operator: the cache is first extended with zeros if it is shorter than `length`,
// though no rows may start past its old end; and the batch may be any other axis.
struct TensorScatterParams {
  int64_t axis = -2;
  int64_t batch_axis = 0;
  bool circular = false;

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("batch_axis", batch_axis);
    fields.Add("circular", circular);
  }
};

inline constexpr int kTensorScatterStartsInput = 2;
inline constexpr int kTensorScatterLengthInput = 3;

// The axes may be any two, as in TFLite.
struct ReverseSequenceParams {
  int64_t batch_axis = 1;
  int64_t time_axis = 0;

  void Describe(Fields& fields) {
    fields.Add("batch_axis", batch_axis);
    fields.Add("time_axis", time_axis);
  }
};

struct TopKParams {
  int64_t axis = -1;
  bool largest = true;
  // Has no effect: the result is always sorted.
  bool sorted = true;

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("largest", largest);
    fields.Add("sorted", sorted);
  }
};

namespace op {
inline constexpr Op<GatherParams> kGather("Gather", OnnxSince{1});
inline constexpr Op<GatherParams> kGatherElements("GatherElements", OnnxSince{1});
inline constexpr Op<GatherNdParams> kGatherND("GatherND", OnnxSince{1});
inline constexpr Op<ReverseSequenceParams> kReverseSequence("ReverseSequence", OnnxSince{1});
inline constexpr Op<ScatterElementsParams> kScatterElements("ScatterElements", OnnxSince{1});
inline constexpr Op<ScatterParams> kScatterND("ScatterND", OnnxSince{1});
inline constexpr Op<TensorScatterParams> kTensorScatter("TensorScatter");
// Among equals the lower index comes first, and NaN is the largest.
inline constexpr Op<TopKParams> kTopK("TopK");
}  // namespace op

}  // namespace strop
