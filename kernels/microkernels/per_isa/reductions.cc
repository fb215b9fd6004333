// Reductions, ArgMax, moments and softmax along one axis. Each is written once, as a template over
// a walk. A RowWalk covers one contiguous slice and combines its lanes at the end. A ColumnWalk
// covers a vector of adjacent strided slices, one in each lane.
#include "kernels/microkernels/per_isa/groups.h"
#include "kernels/microkernels/per_isa/logarithm.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

constexpr bool kInlinesPartials = kHasMasks || kMovesByLane<float, kLanes>;

// For where a partial load or store is long.
HWY_NOINLINE Floats LoadPartial(const float* x, int64_t lanes) {
  return LoadFirst(kFloats, x, lanes);
}
HWY_NOINLINE void StorePartial(Floats values, float* y, int64_t lanes) {
  StoreFirst(values, y, lanes);
}

// One vector of a walk: its offset in floats, and how many of its lanes exist.
struct Spot {
  int64_t offset;
  int64_t lanes;
  // The index along the slice of the vector's first element.
  int64_t place;

  HWY_INLINE Floats Read(const float* x) const {
    if (kInlinesPartials || HWY_LIKELY(lanes >= kLanes))
      return LoadFirst(kFloats, x + offset, lanes);
    return LoadPartial(x + offset, lanes);
  }
  HWY_INLINE void Write(Floats values, float* y) const {
    if (kInlinesPartials || HWY_LIKELY(lanes >= kLanes))
      return StoreFirst(values, y + offset, lanes);
    StorePartial(values, y + offset, lanes);
  }
};

struct RowWalk {
  static constexpr int64_t kStep = kLanes;
  int64_t start;
  int64_t length;

  HWY_INLINE bool IsWhole() const { return true; }
  HWY_INLINE Spot Whole(int64_t place) const { return {start + place, kLanes, place}; }
  HWY_INLINE Spot At(int64_t place) const { return {start + place, length - place, place}; }
  HWY_INLINE Floats First(const float* x) const { return Splat(x[start]); }
  HWY_INLINE static Floats Places(Spot spot) {
    return hn::Iota(kFloats, 0) + Splat(static_cast<float>(spot.place));
  }
  HWY_INLINE static Floats Padded(Floats values, Spot spot, float filler) {
    return hn::IfThenElse(hn::FirstN(kFloats, Least(spot.lanes, kLanes)), values, Splat(filler));
  }
  // The horizontal reduction, which leaves its result in every lane.
  template <typename Combine>
  HWY_INLINE static Floats Across(Floats values, Combine combine) {
    STROP_UNROLLED
    for (int32_t distance = kLanes / 2; distance > 0; distance /= 2) {
      const Ints partners = hn::Xor(hn::Iota(kInts, 0), SplatInt(distance));
      values = combine(values, hn::TableLookupLanes(values, hn::IndicesFromVec(kFloats, partners)));
    }
    return values;
  }
};

struct ColumnWalk {
  static constexpr int64_t kStep = 1;
  int64_t start;
  int64_t length;
  int64_t row_step;
  int64_t lanes;

  HWY_INLINE bool IsWhole() const { return lanes >= kLanes; }
  HWY_INLINE Spot Whole(int64_t place) const { return {start + place * row_step, kLanes, place}; }
  HWY_INLINE Spot At(int64_t place) const { return {start + place * row_step, lanes, place}; }
  HWY_INLINE Floats First(const float* x) const { return At(0).Read(x); }
  HWY_INLINE static Floats Places(Spot spot) { return Splat(static_cast<float>(spot.place)); }
  HWY_INLINE static Floats Padded(Floats values, Spot /*spot*/, float /*filler*/) { return values; }
  template <typename Combine>
  HWY_INLINE static Floats Across(Floats values, Combine /*combine*/) {
    return values;
  }
};

// Covers the slices with walks, and calls body(walk, where its results go) for each.
template <typename Body>
HWY_INLINE void ForEachWalk(const AxisSlices slices, const Body& body) {
  if (slices.row_step == 0) {
    for (int64_t i = 0; i < slices.count; ++i) {
      body(RowWalk{i * slices.length, slices.length}, Spot{i, 1, 0});
    }
    return;
  }
  for (int64_t i = 0; i < slices.count; i += kLanes) {
    const int64_t lanes = slices.count - i;
    body(ColumnWalk{i, slices.length, slices.row_step, lanes}, Spot{i, lanes, 0});
  }
}

struct Adding {
  static constexpr float kNeutral = 0;
  HWY_INLINE Floats operator()(Floats a, Floats b) const { return a + b; }
};
struct Multiplying {
  static constexpr float kNeutral = 1;
  HWY_INLINE Floats operator()(Floats a, Floats b) const { return a * b; }
};
struct Maximizing {
  static constexpr float kNeutral = -kInfinity;
  HWY_INLINE Floats operator()(Floats a, Floats b) const { return Larger(a, b); }
};

// Combines term(the vector of x at a spot, the spot) over the walk. Several running totals hide the
// latency of a cheap term, and on Arm of any.
template <typename Combine, int kTotals = 4, typename Walk, typename Term>
HWY_INLINE Floats Total(const Walk walk, const float* x, const Term& term) {
  constexpr Combine kCombine;
  Floats total = Splat(Combine::kNeutral);
  int64_t place = 0;
  if (kTotals > 1 && walk.IsWhole() && walk.length >= kTotals * Walk::kStep) {
    Floats totals[kTotals];
    STROP_UNROLLED
    for (int i = 0; i < kTotals; ++i) totals[i] = total;
    for (; place + kTotals * Walk::kStep <= walk.length; place += kTotals * Walk::kStep) {
      // A term may store, and no load could then be moved ahead of it.
      Floats values[kTotals];
      STROP_UNROLLED
      for (int i = 0; i < kTotals; ++i) values[i] = walk.Whole(place + i * Walk::kStep).Read(x);
      STROP_UNROLLED
      for (int i = 0; i < kTotals; ++i) {
        totals[i] = kCombine(totals[i], term(values[i], walk.Whole(place + i * Walk::kStep)));
      }
    }
    STROP_UNROLLED
    for (int i = 0; i < kTotals; ++i) total = kCombine(total, totals[i]);
  }
  for (; HWY_ARCH_ARM && walk.IsWhole() && place + Walk::kStep <= walk.length;
       place += Walk::kStep) {
    total = kCombine(total, term(walk.Whole(place).Read(x), walk.Whole(place)));
  }
  for (; place < walk.length; place += Walk::kStep) {
    const Spot spot = walk.At(place);
    total = kCombine(total, Walk::Padded(term(spot.Read(x), spot), spot, Combine::kNeutral));
  }
  return Walk::Across(total, kCombine);
}

template <typename Walk, typename Function>
HWY_INLINE void MapWalk(const Walk walk, const float* x, float* y, const Function& function) {
  int64_t place = 0;
  if constexpr (Walk::kStep == kLanes) {
    place = InGroups(walk.length);
    MapGroups(y + walk.start, place, function, x + walk.start);
  }
  for (; HWY_ARCH_ARM && walk.IsWhole() && place + Walk::kStep <= walk.length;
       place += Walk::kStep) {
    walk.Whole(place).Write(function(walk.Whole(place).Read(x)), y);
  }
  for (; place < walk.length; place += Walk::kStep) {
    walk.At(place).Write(function(walk.At(place).Read(x)), y);
  }
}

// The largest of sign * x. With a sign of -1 that is the minimum, negated.
template <typename Walk>
HWY_NOINLINE HWY_FLATTEN Floats LargestOf(const Walk& walk, const float* x, float sign = 1) {
  return Total<Maximizing>(walk, x, [&](Floats value, Spot) { return value * Splat(sign); });
}

template <typename Walk>
HWY_NOINLINE HWY_FLATTEN Floats SumOf(const Walk& walk, const float* x, bool absolute) {
  const Floats dropped = absolute ? hn::SignBit(kFloats) : Splat(0);
  return Total<Adding>(walk, x, [&](Floats value, Spot) { return hn::AndNot(dropped, value); });
}

// The sum of (x - origin - offset)^2.
template <typename Walk>
HWY_NOINLINE HWY_FLATTEN Floats SumOfSquares(const Walk& walk, const float* x, Floats origin,
                                             Floats offset) {
  return Total<Adding>(walk, x, [&](Floats value, Spot) {
    const Floats deviation = value - origin - offset;
    return deviation * deviation;
  });
}

// The sum of exp(x - largest). The terms are also stored in `y`, unless that is null.
template <typename Walk>
HWY_NOINLINE HWY_FLATTEN Floats SumOfExponentials(const Walk& walk, const float* x, Floats largest,
                                                  float* y) {
  const auto sum = [&](bool stores) {
    return Total<Adding, kGroupVectors>(walk, x, [&](Floats value, Spot spot) {
      const Floats weight = ExpOfNegative(value - largest);
      if (stores) spot.Write(weight, y);
      return weight;
    });
  };
  // A test in each term would keep the compiler from interleaving them.
  return y != nullptr ? sum(true) : sum(false);
}

HWY_NOINLINE Floats LogOfSum(Floats sum) { return Logarithm(sum); }

template <typename Walk>
HWY_INLINE Floats ReduceWalk(ReduceKind reduce, const Walk& walk, const float* x) {
  switch (reduce) {
    case ReduceKind::kSum:
    case ReduceKind::kAbsSum:
      return SumOf(walk, x, reduce == ReduceKind::kAbsSum);
    case ReduceKind::kSquareSum:
      return SumOfSquares(walk, x, Splat(0), Splat(0));
    case ReduceKind::kProduct:
      return Total<Multiplying, 1>(walk, x, [](Floats value, Spot) { return value; });
    case ReduceKind::kMax:
      return LargestOf(walk, x);
    case ReduceKind::kMin:
      return hn::Neg(LargestOf(walk, x, -1));
    case ReduceKind::kLogSumExp:
      break;
  }
  const Floats largest = LargestOf(walk, x);
  return largest + hn::IfThenElseZero(hn::IsFinite(largest),
                                      LogOfSum(SumOfExponentials(walk, x, largest, nullptr)));
}

// Does the commonest reductions for whole groups of strided slices, and returns how many slices
// that was.
HWY_INLINE int64_t ReduceGroups(ReduceKind reduce, const AxisSlices& x, float* results) {
  const intptr_t grouped = x.row_step != 0 ? InGroups(x.count) : 0;
  const auto fold = [&](float neutral, const auto& combine) {
    for (intptr_t i = 0; i < grouped; i += kGroupLanes) {
      Group totals = GroupOf(Splat(neutral));
      const float* row = x.data + i;
      for (intptr_t left = x.length; left > 0; --left, row += x.row_step) {
        totals = Apply(combine, totals, LoadGroup(row));
      }
      StoreGroup(totals, results + i);
    }
    return grouped;
  };
  if (reduce == ReduceKind::kSum) return fold(Adding::kNeutral, Adding());
  if (reduce == ReduceKind::kMax) return fold(Maximizing::kNeutral, Maximizing());
  if (reduce != ReduceKind::kSquareSum) return 0;
  return fold(0, [](Floats total, Floats value) { return hn::MulAdd(value, value, total); });
}

HWY_FLATTEN void ReduceSlices(ReduceKind reduce, const AxisSlices& all, float* results) {
  const int64_t done = ReduceGroups(reduce, all, results);
  const AxisSlices x = {all.data + done, all.count - done, all.length, all.row_step};
  results += done;
  ForEachWalk(x, [&](const auto& walk, Spot result) {
    result.Write(ReduceWalk(reduce, walk, x.data), results);
  });
}

HWY_FLATTEN void FindExtremes(bool largest, bool last, const AxisSlices& x, float* places) {
  const float sign = largest ? 1 : -1;
  const Floats order = Splat(last ? 1 : -1);
  ForEachWalk(x, [&]<typename Walk>(const Walk& walk, Spot result) {
    const Floats extreme = LargestOf(walk, x.data, sign) * Splat(sign);
    const Floats best = Total<Maximizing, 1>(walk, x.data, [&](Floats value, Spot spot) {
      return hn::IfThenElse(hn::Or(value == extreme, hn::IsNaN(value)), Walk::Places(spot) * order,
                            Splat(-kInfinity));
    });
    result.Write(hn::Abs(best), places);
  });
}

HWY_FLATTEN void FindMoments(const AxisSlices& x, float* lists, int64_t list_step) {
  ForEachWalk(x, [&](const auto& walk, Spot result) {
    const Floats origin = walk.First(x.data);
    const Floats sum =
        Total<Adding>(walk, x.data, [&](Floats value, Spot) { return value - origin; });
    const Floats offset = Divide(sum, Splat(static_cast<float>(x.length)));
    result.Write(origin, lists);
    result.Write(offset, lists + list_step);
    result.Write(SumOfSquares(walk, x.data, origin, offset), lists + 2 * list_step);
  });
}

HWY_FLATTEN void RescaleSlices(Rescaling rescaling, const AxisSlices& slices, float* y) {
  const float* x = slices.data;
  ForEachWalk(slices, [&](const auto& walk, Spot /*result*/) {
    if (rescaling == Rescaling::kSoftmax) {
      const Floats factor = Divide(Splat(1), SumOfExponentials(walk, x, LargestOf(walk, x), y));
      MapWalk(walk, y, y, [&](Floats weight) { return weight * factor; });
    } else if (rescaling == Rescaling::kLogSoftmax) {
      const Floats largest = LargestOf(walk, x);
      const Floats rest = LogOfSum(SumOfExponentials(walk, x, largest, nullptr));
      MapWalk(walk, x, y, [&](Floats value) { return value - largest - rest; });
    } else {
      const Floats norm = rescaling == Rescaling::kUnitAbsSum
                              ? SumOf(walk, x, /*absolute=*/true)
                              : SquareRoot(SumOfSquares(walk, x, Splat(0), Splat(0)));
      MapWalk(walk, x, y, [&](Floats value) {
        return hn::IfThenZeroElse(norm == Splat(0), Divide(value, norm));
      });
    }
  });
}

HWY_FLATTEN void TakeLogarithms(float* results, int64_t count) {
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    StoreFirst(Logarithm(LoadFirst(kFloats, results + i, lanes)), results + i, lanes);
  });
}

}  // namespace

void AddReductions(MicrokernelTable& ukernels) {
  ukernels.reductions = {ReduceSlices, TakeLogarithms, FindExtremes, FindMoments};
}

void AddRescaling(MicrokernelTable& ukernels) { ukernels.reductions.rescale = RescaleSlices; }

}  // namespace strop::simd::STROP_SIMD_ISA
