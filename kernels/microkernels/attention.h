// The microkernels of attention and rotary embedding.
//
// Many queries are taken a *panel* at a time, with one query in each lane of a few vectors: its
// queries are [depth][width], its scores [keys][width] and its sums [value depth][width]. So the
// keys and values are only ever broadcast, from wherever they lie, and the softmax needs no sum
// across lanes.
#pragma once

#include <cstdint>

#include "kernels/core/attention_loops.h"

namespace strop::simd {

// In vectors. More would leave too few registers for the tile of a product.
inline constexpr int kMostPanelVectors = 3;

// c = c * factors + a · b, or a · b if `factors` is null. b and c are panels, and `factors` has one
// for each lane.
struct PanelProduct {
  int64_t vectors;
  int64_t rows;
  int64_t depth;
  const float* a;
  int64_t a_row_step;
  int64_t a_depth_step;
  const float* b;
  const float* factors;
  float* c;
};

// One step of the online softmax of a panel. It turns scores into exp(score - largest).
struct PanelSoftmax {
  int64_t vectors;
  int64_t keys;
  float* scores;
  float scale;
  // Null, or for each lane: keys before `begins` are left out, and those from `laters` on get
  // `later_score` in place of their score, or added to it.
  const int32_t* begins;
  const int32_t* laters;
  float later_score;
  bool adds_later_score;
  // For each lane. The first two are updated, and `shrinks` gets the factor for earlier sums.
  float* largest;
  float* totals;
  float* shrinks;
};

struct AttentionMicrokernels {
  AttentionLoops rows;

  // panel[i][lane] = rows[lane][i] * factor or, with `adds`, panel[i][lane] * factor +
  // rows[lane][i].
  void (*rows_to_panel)(const float* const* rows, int64_t vectors, int64_t count, float factor,
                        bool adds, float* panel);
  // rows[lane][i] = panel[i][lane] * factors[lane]. Returns whether all those are finite.
  bool (*panel_to_rows)(const float* panel, int64_t vectors, int64_t count, const float* factors,
                        float* const* rows);
  void (*multiply_panel)(const PanelProduct& product);
  void (*softmax_panel)(const PanelSoftmax& softmax);
  // The largest element of a matrix, or the largest magnitude. Infinity if there is a NaN.
  float (*largest)(const float* x, int64_t rows, int64_t columns, int64_t step, bool of_magnitudes);
};

// Turns `pairs` pairs of x into y. A pair is two neighbours if `interleaved`, and else `pairs`
// apart. The tables have a number for each pair or, with `per_element`, for each element.
struct Rotation {
  int64_t pairs;
  bool interleaved;
  bool per_element;
};
using RotateMicrokernel = void (*)(const Rotation& rotation, const float* x, const float* cos,
                                   const float* sin, float* y);

}  // namespace strop::simd
