#include "kernels/simd/reduction_stages.h"

#include <algorithm>
#include <array>
#include <optional>

namespace strop::simd {
namespace {

void EndReduction(const MicrokernelTable& ukernels, Reduction::Ending ending, float terms, float* y,
                  int64_t count) {
  switch (ending) {
    case Reduction::Ending::kNone:
      return;
    case Reduction::Ending::kDivide:
      return ukernels.arithmetic(Arithmetic::kDiv, {y, 1}, {&terms, 0}, y, count);
    case Reduction::Ending::kRoot:
      return ukernels.arithmetic(Arithmetic::kSqrt, {y, 1}, {y, 1}, y, count);
    case Reduction::Ending::kLog:
      return ukernels.reductions.logarithms(y, count);
  }
}

}  // namespace

void ReductionStage::Run(const MicrokernelTable& ukernels, const float* x, float* y,
                         Region region) const {
  blocks.ForEach(x, nullptr, region, [&](const AxisSlices& slices, float*, int64_t index) {
    ukernels.reductions.reduce(reduce, slices, y + index);
    EndReduction(ukernels, ending, terms, y + index, slices.count);
  });
}

void ForEachReductionStage(const Reduction& reduction, Dims dims, DimSpan axes,
                           absl::FunctionRef<void(const ReductionStage&, bool is_last)> visit) {
  const int64_t input_count = ElementCount(dims);
  std::optional<ReductionStage> stage;
  const auto joins = [&](int64_t a) { return dims[a] == 1 || std::ranges::count(axes, a) > 0; };
  for (int64_t first = 0, end = 0; first < std::ssize(dims); first = ++end) {
    while (end < std::ssize(dims) && joins(end)) ++end;
    for (MiddleAxis shape = MiddleAxis::Of(dims, first, end); shape.size > 1;) {
      if (stage) visit(*stage, false);
      stage = {SliceBlocks::InPieces(shape), stage ? reduction.combine : reduction.reduce};
      shape.size = stage->blocks.pieces();
    }
    std::fill(dims.begin() + first, dims.begin() + end, 1);
  }
  if (!stage) stage = {SliceBlocks::InPieces({.inner = input_count}), reduction.reduce};
  const int64_t terms = input_count / ElementCount(dims);
  stage->ending = reduction.ending;
  stage->terms = static_cast<float>(terms);
  visit(*stage, true);
}

void FindExtremes(const MicrokernelTable& ukernels, const SliceBlocks& blocks, bool largest,
                  bool last, const float* x, int64_t* y, Region region) {
  blocks.ForEach(x, nullptr, region, [&](const AxisSlices& slices, float*, int64_t index) {
    std::array<float, SliceBlocks::kMostSlices> places;
    ukernels.reductions.find_extreme(largest, last, slices, places.data());
    std::copy_n(places.begin(), slices.count, y + index);
  });
}

}  // namespace strop::simd
