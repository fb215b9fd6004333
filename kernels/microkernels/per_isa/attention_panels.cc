// Attention for many queries, in the panels of microkernels/attention.h.
#include "kernels/microkernels/per_isa/attention_exp.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Four floats from each of rows[0], rows[4] and so on.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadQuads(Tag tag, const float* const* rows, int64_t at) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if constexpr (kCount == 4) {
    return hn::LoadU(tag, rows[0] + at);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadQuads(half, rows + kCount / 2, at), LoadQuads(half, rows, at));
  }
}

template <typename Vector>
HWY_INLINE void StoreQuads(Vector quads, float* const* rows, int64_t at) {
  constexpr int64_t kCount = hn::MaxLanes(hn::DFromV<Vector>());
  if constexpr (kCount == 4) {
    Store(quads, rows[0] + at);
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    StoreQuads(hn::LowerHalf(half, quads), rows, at);
    StoreQuads(hn::UpperHalf(half, quads), rows + kCount / 2, at);
  }
}

// Transposes the 4x4 matrix in each 128 bits.
HWY_INLINE void TransposeQuads(Floats (&x)[4]) {
  const Floats low[2] = {hn::InterleaveLower(kFloats, x[0], x[2]),
                         hn::InterleaveLower(kFloats, x[1], x[3])};
  const Floats high[2] = {hn::InterleaveUpper(kFloats, x[0], x[2]),
                          hn::InterleaveUpper(kFloats, x[1], x[3])};
  x[0] = hn::InterleaveLower(kFloats, low[0], low[1]);
  x[1] = hn::InterleaveUpper(kFloats, low[0], low[1]);
  x[2] = hn::InterleaveLower(kFloats, high[0], high[1]);
  x[3] = hn::InterleaveUpper(kFloats, high[0], high[1]);
}

void RowsToPanel(const float* const* rows, int64_t vectors, int64_t count, float factor, bool adds,
                 float* panel) {
  const int64_t width = vectors * kLanes;
  const int64_t whole = count & -4;
  for (int64_t lane = 0; lane < width; lane += kLanes) {
    for (int64_t i = 0; i < whole; i += 4) {
      Floats x[4];
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j) x[j] = LoadQuads(kFloats, rows + lane + j, i);
      TransposeQuads(x);
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j) {
        float* to = panel + (i + j) * width + lane;
        Store(adds ? Load(to) * Splat(factor) + x[j] : x[j] * Splat(factor), to);
      }
    }
  }
  for (int64_t i = whole; i < count; ++i) {
    for (int64_t lane = 0; lane < width; ++lane) {
      float& to = panel[i * width + lane];
      to = adds ? to * factor + rows[lane][i] : rows[lane][i] * factor;
    }
  }
}

bool PanelToRows(const float* panel, int64_t vectors, int64_t count, const float* factors,
                 float* const* rows) {
  const int64_t width = vectors * kLanes;
  const int64_t whole = count & -4;
  // Zero times each result.
  Floats zeros = Splat(0);
  float zero = 0;
  for (int64_t lane = 0; lane < width; lane += kLanes) {
    for (int64_t i = 0; i < whole; i += 4) {
      Floats x[4];
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j)
        x[j] = Load(panel + (i + j) * width + lane) * Load(factors + lane);
      zeros = hn::MulAdd((x[0] + x[1]) + (x[2] + x[3]), Splat(0), zeros);
      TransposeQuads(x);
      STROP_UNROLLED
      for (int j = 0; j < 4; ++j) StoreQuads(x[j], rows + lane + j, i);
    }
  }
  for (int64_t i = whole; i < count; ++i) {
    for (int64_t lane = 0; lane < width; ++lane) {
      rows[lane][i] = panel[i * width + lane] * factors[lane];
      zero += 0 * rows[lane][i];
    }
  }
  return zero == 0 && hn::AllTrue(kFloats, zeros == Splat(0));
}

// Lane kLane of each 128 bits of `a`, times a row of the panel.
template <int kLane, int kVectors>
HWY_INLINE void AddLane(Floats a, const Floats (&b)[kVectors], Floats (&sums)[kVectors]) {
  STROP_UNROLLED
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(b[v], hn::Broadcast<kLane>(a), sums[v]);
}

// With kAdjacent, the rows of `a` are neighbours in memory.
template <int kRows, int kVectors, bool kAdjacent>
HWY_INLINE void MultiplyPanelTile(const PanelProduct& p, int64_t row) {
  constexpr int64_t kWidth = kVectors * kLanes;
  float* c = p.c + row * kWidth;
  Floats sums[kRows][kVectors];
  STROP_UNROLLED
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    sums[i / kVectors][v] =
        p.factors != nullptr ? Load(c + i * kLanes) * Load(p.factors + v * kLanes) : Splat(0);
  }
  const float* a = p.a + row * p.a_row_step;
  const int64_t a_row_step = kAdjacent ? 1 : p.a_row_step;
  const int64_t a_depth_step = p.a_depth_step;
  const float* const end = p.b + p.depth * kWidth;
#if HWY_ARCH_X86
#pragma GCC unroll 4
#endif
  for (const float* b = p.b; b != end; b += kWidth, a += a_depth_step) {
    Floats panel[kVectors];
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) panel[v] = Load(b + v * kLanes);
    if constexpr (HWY_ARCH_ARM_A64 && kAdjacent && kRows % 4 == 0) {
      // Its multiply-add takes a lane of a vector, so one load serves four rows.
      STROP_UNROLLED
      for (int r = 0; r < kRows; r += 4) {
        const Floats four = Load(a + r);
        AddLane<0>(four, panel, sums[r]);
        AddLane<1>(four, panel, sums[r + 1]);
        AddLane<2>(four, panel, sums[r + 2]);
        AddLane<3>(four, panel, sums[r + 3]);
      }
    } else {
      STROP_UNROLLED
      for (int r = 0; r < kRows; ++r) {
        const Floats each = Splat(a[r * a_row_step]);
        STROP_UNROLLED
        for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(each, panel[v], sums[r][v]);
      }
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kRows * kVectors; ++i)
    Store(sums[i / kVectors][i % kVectors], c + i * kLanes);
}

template <int kVectors>
HWY_NOINLINE void MultiplyPanelOf(const PanelProduct& product) {
  constexpr int kRows = kRegisters == 32 || kVectors == 1 ? 8 : 4;
  const PanelProduct p = product;
  int64_t row = 0;
  if (p.a_row_step == 1) {
    for (; row + kRows <= p.rows; row += kRows) MultiplyPanelTile<kRows, kVectors, true>(p, row);
  }
  // Arm leaves all rows that are not adjacent to the GEMM microkernel, if it can.
  constexpr int kApart = HWY_ARCH_ARM ? 4 : kRows;
  for (; row + kApart <= p.rows; row += kApart) MultiplyPanelTile<kApart, kVectors, false>(p, row);
  for (; row < p.rows; ++row) MultiplyPanelTile<1, kVectors, false>(p, row);
}

void MultiplyPanel(const PanelProduct& product) {
  (product.vectors == 1   ? MultiplyPanelOf<1>
   : product.vectors == 2 ? MultiplyPanelOf<2>
                          : MultiplyPanelOf<kMostPanelVectors>)(product);
}

// Leaves the scores of one vector of queries scaled, with the keys outside their windows hidden.
HWY_INLINE void HideKeys(const PanelSoftmax& p, int64_t lane) {
  const Ints begins = LoadAs(kInts, p.begins + lane);
  const Ints laters = LoadAs(kInts, p.laters + lane);
  const Floats later_score = Splat(p.later_score);
  float* scores = p.scores + lane;
  for (int32_t key = 0; key < p.keys; ++key, scores += p.vectors * kLanes) {
    Floats score = Load(scores) * Splat(p.scale);
    score = hn::IfThenElse(hn::RebindMask(kFloats, SplatInt(key) < laters), score,
                           p.adds_later_score ? score + later_score : later_score);
    Store(hn::IfThenElse(hn::RebindMask(kFloats, SplatInt(key) < begins), Splat(-kInfinity), score),
          scores);
  }
}

template <int kVectors>
HWY_NOINLINE void SoftmaxPanelOf(const PanelSoftmax& p, float scale) {
  constexpr int64_t kWidth = kVectors * kLanes;
  float* const begin = p.scores;
  float* const end = begin + p.keys * kWidth;
  Floats largest[kVectors];
  Floats totals[kVectors];
  STROP_UNROLLED
  for (int v = 0; v < kVectors; ++v) largest[v] = Load(p.largest + v * kLanes);
  for (float* x = begin; x != end; x += kWidth) {
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      const Floats score = Load(x + v * kLanes) * Splat(scale);
      Store(score, x + v * kLanes);
      largest[v] = hn::Max(score, largest[v]);
    }
  }
  STROP_UNROLLED
  for (int v = 0; v < kVectors; ++v) totals[v] = Splat(0);
  for (float* x = begin; x != end; x += kWidth) {
    STROP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      const Floats power = AttentionWeight(Load(x + v * kLanes) - largest[v]);
      Store(power, x + v * kLanes);
      totals[v] = totals[v] + power;
    }
  }
  STROP_UNROLLED
  for (int v = 0; v < kVectors; ++v) {
    const int64_t lane = v * kLanes;
    const Floats shrink = AttentionWeight(Load(p.largest + lane) - largest[v]);
    Store(shrink, p.shrinks + lane);
    Store(largest[v], p.largest + lane);
    Store(hn::MulAdd(Load(p.totals + lane), shrink, totals[v]), p.totals + lane);
  }
}

void SoftmaxPanel(const PanelSoftmax& softmax) {
  const PanelSoftmax p = softmax;
  if (p.begins != nullptr) {
    for (int64_t v = 0; v < p.vectors; ++v) HideKeys(p, v * kLanes);
  }
  (p.vectors == 1   ? SoftmaxPanelOf<1>
   : p.vectors == 2 ? SoftmaxPanelOf<2>
                    : SoftmaxPanelOf<kMostPanelVectors>)(p, p.begins != nullptr ? 1 : p.scale);
}

HWY_FLATTEN float Largest(const float* x, int64_t rows, int64_t columns, int64_t step,
                          bool of_magnitudes) {
  const Floats cleared = of_magnitudes ? hn::SignBit(kFloats) : Splat(0);
  Floats largest = Splat(-kInfinity);
  for (int64_t row = 0; row < rows; ++row) {
    Floats of_row = Splat(-kInfinity);
    ForEachVector(columns, [&](int64_t i, int64_t lanes) {
      Floats value = hn::AndNot(cleared, LoadFirst(kFloats, x + row * step + i, lanes));
      value = hn::IfThenElse(value == value, value,
                             Splat(kInfinity));  // NOLINT(misc-redundant-expression)
      if (lanes < kLanes) value = hn::IfThenElse(hn::FirstN(kFloats, lanes), value, of_row);
      of_row = hn::Max(of_row, value);
    });
    largest = hn::Max(largest, of_row);
  }
  return hn::GetLane(hn::MaxOfLanes(kFloats, largest));
}

}  // namespace

void AddAttentionPanels(MicrokernelTable& ukernels) {
  ukernels.attention.rows_to_panel = RowsToPanel;
  ukernels.attention.panel_to_rows = PanelToRows;
  ukernels.attention.multiply_panel = MultiplyPanel;
  ukernels.attention.softmax_panel = SoftmaxPanel;
  ukernels.attention.largest = Largest;
}

}  // namespace strop::simd::STROP_SIMD_ISA
