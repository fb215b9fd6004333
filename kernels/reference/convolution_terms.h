#pragma once

#include "kernels/core/window_taps.h"
#include "schema/ops/convolution.h"
#include "schema/ops/window.h"

namespace strop {

// Which input element meets which weight in each output element of a convolution. Plain layouts.
class ConvolutionTerms {
 public:
  explicit ConvolutionTerms(const Problem& problem)
      : window_(Window::Of(problem)),
        channels_in_(problem.input().dims[1]),
        channels_out_(problem.output().dims[1]),
        group_in_(channels_in_ / problem.params.Get<ConvGeometry>().group),
        group_out_(channels_out_ / problem.params.Get<ConvGeometry>().group),
        pixels_in_(window_.Volume(&WindowAxis::input)),
        pixels_out_(window_.Volume(&WindowAxis::output)),
        taps_(window_.Volume(&WindowAxis::kernel)) {}

  int64_t per_output() const { return group_in_ * taps_; }
  int64_t Channel(int64_t output) const { return output / pixels_out_ % channels_out_; }

  // Calls visit(index in the input, index in the weights).
  template <bool kTransposed, typename Visit>
  void ForEach(int64_t output, const Visit& visit) const {
    const int64_t image = output / pixels_out_ / channels_out_;
    const int64_t out = Channel(output);
    const int64_t first_in = out / group_out_ * group_in_;
    const int64_t out_in_group = out % group_out_;
    const auto visit_tap = [&](int64_t tap, int64_t pixel) {
      for (int64_t in = 0; in < group_in_; ++in) {
        const int64_t filter =
            kTransposed ? (first_in + in) * group_out_ + out_in_group : out * group_in_ + in;
        visit((image * channels_in_ + first_in + in) * pixels_in_ + pixel, filter * taps_ + tap);
      }
    };
    if constexpr (kTransposed) {
      ForEachTransposedTap(window_, output % pixels_out_, visit_tap);
    } else {
      ForEachTap(window_, output % pixels_out_, visit_tap);
    }
  }

 private:
  Window window_;
  int64_t channels_in_, channels_out_, group_in_, group_out_, pixels_in_, pixels_out_, taps_;
};

}  // namespace strop
