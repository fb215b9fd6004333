// What ONNX's and com.microsoft's attention operators share.
#pragma once

#include <optional>

#include "schema/formats/onnx/decomposer.h"

namespace strop::onnx {

// [batch, sequence, heads * size] to [batch, heads, sequence, size], and back.
Value* SplitHeads(Decomposer& builder, Value* x, int64_t heads);
Value* JoinHeads(Decomposer& builder, Value* x);

// bool [..., queries, keys]: whether the key is at most `past` positions after the query.
Value* CausalMask(Decomposer& builder, Value* queries, Value* keys, Value* past);

// q times the transpose of k, both split into heads. The scale is 1 / sqrt(size) unless given.
Value* AttentionScores(Decomposer& builder, Value* q, Value* k, std::optional<float> scale);

}  // namespace strop::onnx
