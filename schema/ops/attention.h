// The optimizer's fused node, not ONNX's operator of that name. Over the last two axes:
//
//   Attention(q, k, v, mask?, second_mask?, keeps?, attends?) = Where(attends, softmax(s), 0) · v
//   s = scale * Where(keeps, (query_scale * q)·kᵀ, 0) + mask + second_mask
//
//   q [..., L, D]   k [..., S, D]   v [..., S, Dv]   masks, keeps [..., L, S]   attends [..., L, 1]
//
// Each step broadcasts, rounds and treats NaN and infinity as the separate operator would. So a row
// that is -inf throughout gives NaN; with `clears_nan`, weights that are NaN become 0.
//
// With `causal`, query i sees keys 0 to i, whatever L and S are. The later keys' scores become
// `causal_fill`, or have `causal_bias` added; with neither, those keys are left out.
//
// Bits 0 to 3 of `interleaved` say that q, k, v or the output has its heads after its rows,
// [..., L, heads, D], which is how projections give them.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"

namespace strop {

struct AttentionParams {
  float scale = 1;
  std::optional<float> query_scale;
  bool causal = false;
  std::optional<float> causal_fill;
  std::optional<float> causal_bias;
  bool clears_nan = false;
  int64_t interleaved = 0;

  bool IsInterleaved(int bit) const { return ((interleaved >> bit) & 1) != 0; }
  void Describe(Fields& fields) {
    fields.Add("scale", scale);
    fields.Add("query_scale", query_scale);
    fields.Add("causal", causal);
    fields.Add("causal_fill", causal_fill);
    fields.Add("causal_bias", causal_bias);
    fields.Add("clears_nan", clears_nan);
    fields.Add("interleaved", interleaved);
  }
};

namespace op {
inline constexpr Op<AttentionParams> kAttention("Attention");
}  // namespace op

inline constexpr int kAttentionMaskInput = 3;
inline constexpr int kAttentionSecondMaskInput = 4;
inline constexpr int kAttentionKeepsInput = 5;
inline constexpr int kAttentionAttendsInput = 6;
inline constexpr int kInterleavedOutputBit = 3;

// How causal masking treats the keys after a query's own position.
enum class LaterKeys : uint8_t { kSeen, kLeftOut, kFilled, kBiased };

// Strides are in elements, and 0 where an operand is broadcast.
struct AttentionShape {
  struct Strides {
    FixedDims batch;
    int64_t row = 0;
    // 1, except in the masks.
    int64_t column = 0;

    int64_t RowAt(DimSpan index, int64_t place) const {
      return OffsetOf(index, batch) + place * row;
    }
  };

  FixedDims batch;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  Strides q;
  Strides k;
  Strides v;
  Strides mask;
  Strides second_mask;
  Strides keeps;
  Strides attends;
  Strides y;
  float query_scale = 1;
  float scale = 1;
  LaterKeys later_keys = LaterKeys::kSeen;
  // The fill or the bias.
  float later_score = 0;
  bool clears_nan = false;

  static AttentionShape Of(const Problem& problem);

  // How many of the first keys a query sees.
  int64_t VisibleKeys(int64_t query) const {
    return later_keys != LaterKeys::kSeen && query < keys ? query + 1 : keys;
  }
};

}  // namespace strop
