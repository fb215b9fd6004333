// Exact int8 GEMM and GEMV on pmaddubsw, for x86 without VNNI. microkernels/dynamic.h says how the
// GEMM keeps that instruction from saturating.
#include "kernels/microkernels/per_isa/tile_cursor.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

constexpr int kRunMr = 6;
constexpr int64_t kRunPanelStep = kRunPanelVectors * kVectorBytes;
constexpr int64_t kRunColumns = kRunPanelVectors * kLanes;
constexpr int64_t kPrefetchedLine = 64;

using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;
constexpr hn::ScalableTag<int16_t> kShorts;

HWY_INLINE Shorts BroadcastKGroup(const char* k_group) {
  int32_t bits = 0;
  __builtin_memcpy(&bits, k_group, sizeof(bits));
  return hn::BitCast(kShorts, SplatInt(bits));
}

#if HWY_TARGET == HWY_SSE4
HWY_INLINE Shorts BytePairs(Shorts inputs, Shorts weights) {
  return Shorts{_mm_maddubs_epi16(inputs.raw, weights.raw)};
}
HWY_INLINE Shorts AddBytePairs(Shorts inputs, Shorts weights, Shorts sum) {
  return sum + BytePairs(inputs, weights);
}
HWY_INLINE Ints ShortPairs(Shorts a, Shorts b) { return Ints{_mm_madd_epi16(a.raw, b.raw)}; }
HWY_INLINE Ints AddByteQuads(Shorts inputs, Shorts weights, Ints sum) {
  return sum + ShortPairs(BytePairs(inputs, weights), hn::Set(kShorts, 1));
}
#else
// In assembly because, given the intrinsics, GCC reorders the additions and spills.
HWY_INLINE Shorts BytePairs(Shorts inputs, Shorts weights) {
  Shorts pairs;
  asm("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(inputs.raw), "v"(weights.raw));
  return pairs;
}
HWY_INLINE Shorts AddBytePairs(Shorts inputs, Shorts weights, Shorts sum) {
  Shorts pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
      : "+v"(sum.raw), "=&v"(pairs.raw)
      : "v"(inputs.raw), "v"(weights.raw));
  return sum;
}
HWY_INLINE Ints ShortPairs(Shorts a, Shorts b) {
  Ints pairs;
  asm("vpmaddwd %2, %1, %0" : "=v"(pairs.raw) : "v"(a.raw), "v"(b.raw));
  return pairs;
}
// No register is left for the ones.
HWY_INLINE Ints AddByteQuads(Shorts inputs, Shorts weights, Ints sum) {
  static constexpr decltype(Shorts::raw) kOnes = decltype(Shorts::raw){} + 0x0001000100010001;
  Shorts pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(pairs.raw)
      : "v"(inputs.raw), "v"(weights.raw), "m"(kOnes));
  return sum;
}
#endif

HWY_INLINE void AddToSums(Ints terms, int32_t* sums) { Store(LoadAs(kInts, sums) + terms, sums); }

// The sums of a run are in registers as int16. Those of the whole tile wait in memory.
template <int kMr>
class RunTile {
 public:
  HWY_INLINE RunTile(const GemmBlock& block, TileCursor& cursor, int32_t* sums)
      : panel_(block.weights), ahead_(cursor.ahead), ahead_step_(cursor.ahead_step), sums_(sums) {
    int64_t outputs[kMr];
    cursor.TakeRows<kMr>(block, inputs_, outputs);
    STROP_UNROLLED
    for (int i = 0; i < kMr * kRunPanelVectors; ++i) Store(hn::Zero(kInts), sums + i * kLanes);
  }

  HWY_INLINE void AddSegment(int64_t at, int64_t k_groups, const uint8_t*& runs) {
    for (const int64_t end = at + 4 * k_groups; at < end;) {
      const int64_t length = *runs++;
      if (HWY_LIKELY(length > 0)) {
        AddRun(at, at + 4 * length);
      } else {
        // Or else the compiler computes the addresses for both branches ahead, and spills them.
        asm volatile("" : "+r"(at));
        AddWidened(at);
      }
      // Or else the compiler tries to keep the int32 sums in registers too.
      asm volatile("" ::: "memory");
    }
  }
  const char* ahead() const { return ahead_; }

 private:
  HWY_INLINE void NextWeights(Shorts (&weights)[kRunPanelVectors]) {
    STROP_UNROLLED
    for (int v = 0; v < kRunPanelVectors; ++v)
      weights[v] = LoadAs(kShorts, panel_ + v * kVectorBytes);
    Advance(panel_, kRunPanelStep);
    __builtin_prefetch(ahead_, 0, 2);
    Advance(ahead_, ahead_step_);
  }

  template <bool kAdds>
  HWY_INLINE void Multiply(int64_t& at, Shorts (&run)[kMr][kRunPanelVectors]) {
    Shorts weights[kRunPanelVectors];
    NextWeights(weights);
    STROP_UNROLLED
    for (int r = 0; r < kMr; ++r) {
      const Shorts k_group = BroadcastKGroup(inputs_[r] + at);
      STROP_UNROLLED
      for (int v = 0; v < kRunPanelVectors; ++v) {
        run[r][v] =
            kAdds ? AddBytePairs(k_group, weights[v], run[r][v]) : BytePairs(k_group, weights[v]);
      }
    }
    at += 4;
    // As in Advance.
    asm("" : "+r"(at));
  }

  HWY_INLINE void AddRun(int64_t& at, int64_t end) {
    Shorts run[kMr][kRunPanelVectors];
    Multiply</*kAdds=*/false>(at, run);
    while (at < end) Multiply</*kAdds=*/true>(at, run);
    const Shorts ones = hn::Set(kShorts, 1);
    STROP_UNROLLED
    for (int i = 0; i < kMr * kRunPanelVectors; ++i) {
      AddToSums(ShortPairs(run[i / kRunPanelVectors][i % kRunPanelVectors], ones),
                sums_ + i * kLanes);
    }
  }

  // Multiplies the even and the odd bytes apart, as int16.
  HWY_INLINE void AddWidened(int64_t& at) {
    const hn::RebindToUnsigned<decltype(kShorts)> words;
    Shorts even[kRunPanelVectors];
    Shorts odd[kRunPanelVectors];
    NextWeights(odd);
    STROP_UNROLLED
    for (int v = 0; v < kRunPanelVectors; ++v) {
      even[v] = hn::ShiftRight<8>(hn::ShiftLeft<8>(odd[v]));
      odd[v] = hn::ShiftRight<8>(odd[v]);
    }
    STROP_UNROLLED
    for (int r = 0; r < kMr; ++r) {
      const Shorts k_group = BroadcastKGroup(inputs_[r] + at);
      const Shorts low = hn::And(k_group, hn::Set(kShorts, 0xFF));
      const Shorts high = hn::BitCast(kShorts, hn::ShiftRight<8>(hn::BitCast(words, k_group)));
      STROP_UNROLLED
      for (int v = 0; v < kRunPanelVectors; ++v) {
        AddToSums(ShortPairs(low, even[v]) + ShortPairs(high, odd[v]),
                  sums_ + r * kRunColumns + v * kLanes);
      }
    }
    at += 4;
  }

  const char* inputs_[kMr];
  const char* panel_;
  const char* ahead_;
  int64_t ahead_step_;
  int32_t* sums_;
};

// Tiles of kMr rows, and then a shorter one.
template <int kMr>
HWY_NOINLINE HWY_FLATTEN void MultiplyInRuns(const GemmBlock& block, TileCursor cursor,
                                             int64_t rows, const uint8_t* runs, int32_t* sums) {
  for (; rows >= kMr; rows -= kMr, sums += kMr * kRunColumns) {
    RunTile<kMr> tile(block, cursor, sums);
    const uint8_t* next_run = runs;
    for (int64_t segment = 0; segment < block.segment_count; ++segment) {
      tile.AddSegment(block.segments[segment], block.segment_k_groups, next_run);
    }
    cursor.ahead = tile.ahead();
  }
  if constexpr (kMr > 1) {
    if (rows > 0) MultiplyInRuns<kMr - 1>(block, cursor, rows, runs, sums);
  }
}

// Some k-groups of a panel whose weights are too large for runs. Where a pair could saturate, its
// second weight is taken out, into a vector of its own. Few vectors have such a pair, and the rest
// is multiplied without a branch, with the int32 sums in registers.
class SplitPanel {
 public:
  static constexpr int64_t kMostKGroups = 4096 / kVectorBytes;

  bool is_full() const { return count_ == kMostKGroups; }

  // `at` is the k-group's place in a row of A.
  HWY_INLINE void Append(const char* k_group, int64_t at) {
    places_[count_] = at;
    STROP_UNROLLED
    for (int v = 0; v < kRunPanelVectors; ++v) {
      const Shorts weights = LoadAs(kShorts, k_group + v * kVectorBytes);
      const auto saturates = hn::Abs(BytePairs(hn::Set(kShorts, 0x0101), weights)) >
                             hn::Set(kShorts, kMostWeightInRun);
      const Shorts taken = hn::IfThenElseZero(saturates, hn::And(weights, hn::Set(kShorts, -256)));
      rest_[count_][v] = hn::Xor(weights, taken);
      taken_[v][taken_count_[v]] = taken;
      taken_places_[v][taken_count_[v]] = at;
      taken_count_[v] += hn::AllFalse(kShorts, saturates) ? 0 : 1;
    }
    ++count_;
  }

  // Adds to the sums, and leaves this empty.
  void Multiply(const GemmBlock& block, const char*& ahead, int64_t ahead_step, int32_t* sums) {
    TileCursor cursor{.ahead = ahead, .ahead_step = ahead_step};
    MultiplyTiles<kRunMr>(block, cursor, block.rows, sums);
    ahead = cursor.ahead;
    count_ = 0;
    for (int64_t& count : taken_count_) count = 0;
  }

 private:
  template <int kMr>
  HWY_NOINLINE HWY_FLATTEN void MultiplyTiles(const GemmBlock& block, TileCursor& cursor,
                                              int64_t rows, int32_t* sums) const {
    for (; rows >= kMr; rows -= kMr, sums += kMr * kRunColumns) {
      const char* inputs[kMr];
      int64_t outputs[kMr];
      cursor.TakeRows<kMr>(block, inputs, outputs);
      AddKGroups<kRunPanelVectors>(inputs, places_, rest_[0], count_, cursor, sums);
      for (int v = 0; v < kRunPanelVectors; ++v) {
        AddKGroups<1>(inputs, taken_places_[v], taken_[v], taken_count_[v], cursor,
                      sums + v * kLanes);
      }
    }
    if constexpr (kMr > 1) {
      if (rows > 0) MultiplyTiles<kMr - 1>(block, cursor, rows, sums);
    }
  }

  template <int kVectors, int kMr>
  static HWY_INLINE void AddKGroups(const char* const (&inputs)[kMr], const int64_t* places,
                                    const Shorts* panel, int64_t count, TileCursor& cursor,
                                    int32_t* sums) {
    Ints tile[kMr][kVectors];
    STROP_UNROLLED
    for (int i = 0; i < kMr * kVectors; ++i) {
      tile[i / kVectors][i % kVectors] =
          LoadAs(kInts, sums + i / kVectors * kRunColumns + i % kVectors * kLanes);
    }
    const char* ahead = cursor.ahead;
    const int64_t ahead_step = cursor.ahead_step;
    for (const int64_t* end = places + count; places != end; ++places, panel += kVectors) {
      if constexpr (kVectors > 1) {
        __builtin_prefetch(ahead, 0, 2);
        Advance(ahead, ahead_step);
      }
      STROP_UNROLLED
      for (int r = 0; r < kMr; ++r) {
        const Shorts k_group = BroadcastKGroup(inputs[r] + *places);
        STROP_UNROLLED
        for (int v = 0; v < kVectors; ++v) tile[r][v] = AddByteQuads(k_group, panel[v], tile[r][v]);
      }
    }
    cursor.ahead = ahead;
    STROP_UNROLLED
    for (int i = 0; i < kMr * kVectors; ++i) {
      Store(tile[i / kVectors][i % kVectors],
            sums + i / kVectors * kRunColumns + i % kVectors * kLanes);
    }
  }

  Shorts rest_[kMostKGroups][kRunPanelVectors];
  Shorts taken_[kRunPanelVectors][kMostKGroups];
  int64_t places_[kMostKGroups];
  int64_t taken_places_[kRunPanelVectors][kMostKGroups];
  int64_t count_ = 0;
  int64_t taken_count_[kRunPanelVectors] = {};
};

HWY_NOINLINE void MultiplySplit(const GemmBlock& block, TileCursor cursor, int32_t* sums) {
  for (int64_t i = 0; i < block.rows * kRunColumns; i += kLanes) Store(hn::Zero(kInts), sums + i);
  SplitPanel split;
  const char* k_group = block.weights;
  for (int64_t segment = 0; segment < block.segment_count; ++segment) {
    for (int64_t k = 0; k < block.segment_k_groups; ++k, k_group += kRunPanelStep) {
      if (split.is_full()) split.Multiply(block, cursor.ahead, cursor.ahead_step, sums);
      split.Append(k_group, block.segments[segment] + 4 * k);
    }
  }
  split.Multiply(block, cursor.ahead, cursor.ahead_step, sums);
}

void GemmInRuns(const GemmBlock& block, const uint8_t* runs, int32_t* sums) {
  TileCursor cursor;
  cursor.ahead = block.weights;
  if (block.next_bytes > 0) {
    const int64_t steps =
        (block.rows + kRunMr - 1) / kRunMr * block.segment_count * block.segment_k_groups;
    cursor.ahead = block.next_weights;
    cursor.ahead_step = Least((block.next_bytes + steps - 1) / steps, kPrefetchedLine);
  }
  if (*runs == kNoRuns) return MultiplySplit(block, cursor, sums);
  MultiplyInRuns<kRunMr>(block, cursor, block.rows, runs, sums);
}

// With the inputs split into their two halves of four bits, no weights can saturate. That doubles
// the multiplications, for which one row has time to spare.
template <int kKGroups>
HWY_INLINE void AddNibbles(const char* input, const char* const* panels, int64_t count, int64_t at,
                           int32_t* sums) {
  static_assert(kKGroups * 2 * 15 * 128 <= INT16_MAX);
  constexpr int64_t kBytesAhead = 4096;
  const Shorts nibbles = hn::Set(kShorts, 0x0F0F);
  Shorts low[kKGroups];
  Shorts high[kKGroups];
  STROP_UNROLLED
  for (int k = 0; k < kKGroups; ++k) {
    const Shorts k_group = BroadcastKGroup(input + 4 * k);
    low[k] = hn::And(k_group, nibbles);
    high[k] = hn::And(hn::ShiftRight<4>(k_group), nibbles);
  }
  for (int64_t p = 0; p < count; ++p, sums += kRunColumns) {
    const char* panel = panels[p] + at;
    STROP_UNROLLED
    for (int64_t line = 0; line < kKGroups * kRunPanelStep; line += kPrefetchedLine) {
      __builtin_prefetch(panel + kBytesAhead + line);
    }
    STROP_UNROLLED
    for (int v = 0; v < kRunPanelVectors; ++v) {
      Shorts lows;
      Shorts highs;
      STROP_UNROLLED
      for (int k = 0; k < kKGroups; ++k) {
        const Shorts weights = LoadAs(kShorts, panel + k * kRunPanelStep + v * kVectorBytes);
        lows = k > 0 ? AddBytePairs(low[k], weights, lows) : BytePairs(low[k], weights);
        highs = k > 0 ? AddBytePairs(high[k], weights, highs) : BytePairs(high[k], weights);
      }
      AddToSums(ShortPairs(lows, hn::Set(kShorts, 1)) + ShortPairs(highs, hn::Set(kShorts, 16)),
                sums + v * kLanes);
    }
  }
}

HWY_FLATTEN void GemvInNibbles(const char* input, int64_t k_groups, const char* const* panels,
                               int64_t count, int32_t* sums) {
  constexpr int kAtOnce = 4;
  for (int64_t i = 0; i < count * kRunColumns; i += kLanes) Store(hn::Zero(kInts), sums + i);
  int64_t k = 0;
  for (; k + kAtOnce <= k_groups; k += kAtOnce) {
    AddNibbles<kAtOnce>(input + 4 * k, panels, count, k * kRunPanelStep, sums);
  }
  for (; k < k_groups; ++k) AddNibbles<1>(input + 4 * k, panels, count, k * kRunPanelStep, sums);
}

}  // namespace

void AddGemmInRuns(MicrokernelTable& ukernels) {
  ukernels.dynamic.gemm_in_runs = GemmInRuns;
  ukernels.dynamic.gemv = GemvInNibbles;
}

}  // namespace strop::simd::STROP_SIMD_ISA
