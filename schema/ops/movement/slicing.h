// Operators that cut, join and pad along axes.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/tensor/dims.h"

namespace strop {

struct ConcatParams {
  int64_t axis = 0;

  void Describe(Fields& fields) { fields.Require("axis", axis); }
};

struct SplitParams {
  int64_t axis = 0;
  std::optional<int64_t> num_outputs;

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("num_outputs", num_outputs);
  }
};

struct PadParams {
  enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap, kSymmetric };

  // kSymmetric is TFLite's: like kReflect, but the edge is mirrored too.
  Mode mode = Mode::kConstant;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kModeNames[] = {"constant", "reflect", "edge", "wrap",
                                                       "symmetric"};
    fields.OneOf("mode", mode, kModeNames);
  }
};

namespace op {
inline constexpr Op<ConcatParams> kConcat("Concat", OnnxSince{4});
// Negative pads crop first, and only what is left is repeated.
inline constexpr Op<PadParams> kPad("Pad");
inline constexpr Op<> kSlice("Slice");
inline constexpr Op<SplitParams> kSplit("Split");
}  // namespace op

// The elements of a dense tensor that lie at offset + index * strides.
struct StridedView {
  int64_t offset = 0;
  Dims strides;
};

// What a Slice reads, for arguments that its shape rule accepts. `axes` and `steps` are empty if
// omitted. Allocates nothing.
StridedView SliceView(DimSpan dims, DimSpan starts, DimSpan ends, DimSpan axes, DimSpan steps);

}  // namespace strop
