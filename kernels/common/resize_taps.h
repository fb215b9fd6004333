// Where each output element of a Resize reads, axis by axis.
#pragma once

#include <optional>

#include "schema/graph/problem.h"
#include "schema/ops/movement/resize.h"

namespace strop {

// Where a part of an axis lies: the whole's sizes, and the part's first index in each.
struct PlaceInAxis {
  int64_t whole_from = 0;
  int64_t whole_to = 0;
  int64_t first_from = 0;
  int64_t first_to = 0;
};

// A further part of the parameters, in a problem that is only a band of a Resize. No file has it.
struct ResizeBand {
  int axis = -1;
  PlaceInAxis place;

  void Describe(Fields& /*fields*/) {}
};

// How one axis is mapped.
struct ResizedAxis {
  int64_t from = 1;
  int64_t to = 1;
  // About to / from; a given scale is kept, although `to` is rounded.
  double scale = 1;
  // The part of the input that is read, as fractions.
  double roi_start = 0;
  double roi_end = 1;
  // Set if `from` and `to` count only a band.
  std::optional<PlaceInAxis> band;

  bool is_unchanged() const {
    return from == to && scale == 1 && roi_start == 0 && roi_end == 1 && !band;
  }
};

using ResizedAxisList = FixedVector<ResizedAxis, kMaxRank>;

// One for each axis of the input. Fails if contents that the shape rule asked for are not known.
absl::StatusOr<ResizedAxisList> ResizedAxes(const Problem& problem);

// An output index is the sum of count() taps, each a weight times the input at a place, which
// always lies within the axis. This is plain data and quick to make: taps are worked out when asked
// for.
class ResizeTaps {
 public:
  // The first tap and the last.
  struct Pair {
    int64_t first;
    int64_t second;
    double first_weight;
    double second_weight;
  };

  // `params` must outlive it.
  ResizeTaps(const ResizeParams& params, const ResizedAxis& axis);

  // 1 for nearest-neighbour, and for an axis that is unchanged.
  int64_t count() const { return count_; }
  // If not 0, every index has one tap, at index / repeats().
  int64_t repeats() const { return repeats_; }
  // Whether the index falls outside the input, and so takes extrapolation_value.
  bool IsOutside(int64_t index) const;

  // Writes count() of each.
  void At(int64_t index, int64_t* places, double* weights) const;
  // Requires a count() of 1 or 2. A single tap is given twice, each time with the weight 1.
  Pair PairAt(int64_t index) const;
  // These require a count() of 1. FillNearest writes the place of every output index.
  int64_t NearestAt(int64_t index) const;
  void FillNearest(int32_t* places) const;

 private:
  double CoordinateAt(int64_t index) const;
  // 0 for an index that is outside.
  double InsideCoordinateAt(int64_t index) const;

  const ResizeParams* params_;
  // The whole axis, and the part of it that indices and places count from.
  ResizedAxis axis_;
  PlaceInAxis place_;
  int64_t size_;
  int64_t count_ = 1;
  int64_t repeats_ = 0;
  // The filter is widened by 1 / shrink_.
  double shrink_ = 1;
};

// Keys' cubic convolution kernel, with the parameter `a`.
double CubicWeight(double distance, double a);

}  // namespace strop
