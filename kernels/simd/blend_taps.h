// A linear Resize's taps along one axis, as the microkernels take them.
#pragma once

#include "kernels/common/resize_taps.h"
#include "kernels/microkernels/table.h"

namespace strop::simd {

// One for each index of the output.
inline void FillBlendTaps(const ResizeTaps& taps, absl::Span<BlendTaps> pairs) {
  for (int64_t index = 0; index < std::ssize(pairs); ++index) {
    const ResizeTaps::Pair pair = taps.PairAt(index);
    pairs[index] = {static_cast<int32_t>(pair.first), static_cast<int32_t>(pair.second),
                    static_cast<float>(pair.first_weight), static_cast<float>(pair.second_weight)};
  }
}

}  // namespace strop::simd
