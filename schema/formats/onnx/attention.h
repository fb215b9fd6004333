// What ONNX's and com.microsoft's attention operators share.
#pragma once

#include <optional>

#include "schema/formats/onnx/decomposer.h"
#include "schema/ops/attention.h"

namespace strop::onnx {

// [batch, sequence, heads * size] to [batch, sequence, heads, size].
Value* UnflattenHeads(Decomposer& builder, Value* x, int64_t heads);

// [batch, sequence, heads * size] to [batch, heads, sequence, size], and back.
Value* SplitHeads(Decomposer& builder, Value* x, int64_t heads);
Value* JoinHeads(Decomposer& builder, Value* x);

// bool [..., queries, keys]: whether the key is at most `past` positions after the query.
Value* CausalMask(Decomposer& builder, Value* queries, Value* keys, Value* past);

// q times the transpose of k, both split into heads. The scale is 1 / sqrt(size) unless given.
Value* AttentionScores(Decomposer& builder, Value* q, Value* k, std::optional<float> scale);

// The inputs of the graph's Attention. q, k and v are split into heads, and the rest may be null.
struct AttentionOperands {
  Value* q;
  Value* k;
  Value* v;
  Value* mask = nullptr;
  Value* second_mask = nullptr;
  Value* key_counts = nullptr;
  Value* first_places = nullptr;
  Value* sinks = nullptr;
};

// Computes in float32 or wider, and gives the type of q. The scale is 1 / sqrt(size) unless given.
Value* AddAttention(Decomposer& builder, const AttentionOperands& in, std::optional<float> scale,
                    AttentionParams params);

// The graph's RotaryEmbedding, in float32 or wider. `positions` may be null.
Value* AddRotary(Decomposer& builder, Value* x, Value* cos, Value* sin, Value* positions,
                 bool interleaved);

}  // namespace strop::onnx
