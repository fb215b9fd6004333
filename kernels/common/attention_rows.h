// Attention with a row of scores for each query. It goes through the keys in blocks with an online
// softmax, and reads the keys and values where they lie.
#pragma once

#include "kernels/common/attention_head.h"
#include "kernels/core/attention_loops.h"
#include "kernels/core/binder.h"

namespace strop {

// Its tasks are tiles of up to `most_rows` rows of a head. If there are only a few, as for one new
// token, each is cut into parts along the keys, and a second phase joins those.
void BindAttentionByRows(const AttentionShape& shape, const AttentionLoops& loops,
                         int64_t most_rows, Binder& binder);

// How many floats of scratch memory RepairQuery needs.
int64_t RepairScratchFloats(const AttentionShape& shape);

// An online softmax multiplies values by weights that are not final, and a tile multiplies by zero
// those of keys that only some of its queries see. Either can give NaN or infinity where the
// definition does not. So if the query's output is not finite, this computes it again with its
// final weights and its own keys.
void RepairQuery(const AttentionHead& head, const AttentionLoops& loops, Query query,
                 RunningSoftmax softmax, float* scratch);

}  // namespace strop
