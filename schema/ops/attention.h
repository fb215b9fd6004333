// The graph's fused attention, not ONNX's operator of that name. Over the last two axes:
//
//   Attention(q, k, v, mask?, second_mask?, keeps?, attends?, key_counts?, first_places?, sinks?)
//       = Where(attends, softmax(s), 0) · v
//   s = Capped(scale * Where(keeps, (query_scale * q)·kᵀ, 0)) + mask + second_mask
//   Capped(x) = softcap * tanh(x / softcap), or x without a softcap
//
//   q [..., heads, L, D]   k [..., heads, S, D]   v [..., heads, S, Dv]
//   masks, keeps [..., heads, L, S]   attends [..., heads, L, 1]
//   key_counts, first_places [...]   sinks [..., heads]
//
// Each step broadcasts, rounds and treats NaN and infinity as the separate operator would. So a row
// that is -inf throughout gives NaN. With `clears_nan`, weights that are NaN become 0. With
// `clears_hidden`, so do those of a query whose `mask` is -inf for every key that it sees.
//
// With `grouped`, k and v have fewer heads than q, and each serves as many consecutive heads of q.
//
// A key that is *left out* has no effect, whatever it holds, and a query that has none left gives
// zeros. Keys from key_counts on are left out and never read, and masks need not reach that far.
// Query i has the place p = first_places + i among the keys. A `window` leaves out the keys up to
// p - window. With `causal`, the scores of the keys after p become `causal_fill`, or have
// `causal_bias` added; with neither, those keys are left out.
//
// A sink is one more score in the softmax, which has no value.
//
// Bits 0 to 3 of `interleaved` say that q, k, v or the output has its heads after its rows,
// [..., L, heads, D], which is how projections give them. Bits 1 and 2 of `transposed` say that k
// or v is stored as [..., heads, D, S]. With `stacked`, both have a further first axis of size 2,
// in which the keys come first and the values second.
#pragma once

#include <array>

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"

namespace strop {

struct AttentionParams {
  float scale = 1;
  std::optional<float> query_scale;
  std::optional<float> softcap;
  bool grouped = false;
  bool causal = false;
  std::optional<float> causal_fill;
  std::optional<float> causal_bias;
  std::optional<int64_t> window;
  bool clears_nan = false;
  bool clears_hidden = false;
  int64_t interleaved = 0;
  int64_t transposed = 0;
  bool stacked = false;

  bool IsInterleaved(int bit) const { return ((interleaved >> bit) & 1) != 0; }
  bool IsTransposed(int bit) const { return ((transposed >> bit) & 1) != 0; }
  void Describe(Fields& fields) {
    fields.Add("scale", scale);
    fields.Add("query_scale", query_scale);
    fields.Add("softcap", softcap);
    fields.Add("grouped", grouped);
    fields.Add("causal", causal);
    fields.Add("causal_fill", causal_fill);
    fields.Add("causal_bias", causal_bias);
    fields.Add("window", window);
    fields.Add("clears_nan", clears_nan);
    fields.Add("clears_hidden", clears_hidden);
    fields.Add("interleaved", interleaved);
    fields.Add("transposed", transposed);
    fields.Add("stacked", stacked);
  }
};

namespace op {
inline constexpr Op<AttentionParams> kAttention("Attention");
}  // namespace op

inline constexpr int kAttentionMaskInput = 3;
inline constexpr int kAttentionSecondMaskInput = 4;
inline constexpr int kAttentionKeepsInput = 5;
inline constexpr int kAttentionAttendsInput = 6;
inline constexpr int kAttentionKeyCountsInput = 7;
inline constexpr int kAttentionFirstPlacesInput = 8;
inline constexpr int kAttentionSinksInput = 9;
inline constexpr int kAttentionInputs = 10;
inline constexpr int kInterleavedOutputBit = 3;

// How causal masking treats the keys after a query's own position.
enum class LaterKeys : uint8_t { kSeen, kLeftOut, kFilled, kBiased };

// The problem as a batch of heads of keys and values, each with the group of query heads that share
// it. Strides are in elements, and 0 where an operand is broadcast.
struct AttentionShape {
  struct Strides {
    int64_t start = 0;
    FixedDims batch;
    // From one query head of a group to the next.
    int64_t member = 0;
    int64_t row = 0;
    // 1 in q and the output. In k and v, either this or `row` is at most 1.
    int64_t column = 0;
  };

  FixedDims batch;
  int64_t group = 1;
  int64_t queries = 0;
  int64_t keys = 0;
  // The largest key count that the keys and the masks all cover.
  int64_t most_keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  // By input; empty for one that is omitted.
  std::array<Strides, kAttentionInputs> inputs;
  Strides y;
  float query_scale = 1;
  float scale = 1;
  // 0 for none.
  float softcap = 0;
  // At most kMaxTensorBytes, which stands for none.
  int64_t window = kMaxTensorBytes;
  LaterKeys later_keys = LaterKeys::kSeen;
  // The fill or the bias; -inf if they are left out.
  float later_score = 0;
  bool clears_nan = false;
  bool clears_hidden = false;

  static AttentionShape Of(const Problem& problem);

  const Strides& q() const { return inputs[0]; }
  const Strides& k() const { return inputs[1]; }
  const Strides& v() const { return inputs[2]; }
  // Refuses a key count or a first place that is out of range.
  absl::Status CheckPlaces(int64_t key_count, int64_t first_place) const;
};

}  // namespace strop
