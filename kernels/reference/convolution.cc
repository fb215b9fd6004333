#include "kernels/core/parallel.h"
#include "kernels/core/window_taps.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

template <bool kTransposed>
absl::Status RunConvolution(const KernelCall& call) {
  const Window window = Window::Of(call.problem);
  const Activation activation = Activation::From(call.attrs());
  const int64_t channels_in = call.input().dims[1];
  const int64_t channels_out = call.output().dims[1];
  const int64_t group_in = channels_in / call.attrs().Int("group");
  const int64_t group_out = channels_out / call.attrs().Int("group");
  const int64_t pixels_in = window.Volume(&WindowAxis::input);
  const int64_t pixels_out = window.Volume(&WindowAxis::output);
  const int64_t taps = window.Volume(&WindowAxis::kernel);
  const ElementReader<double> x = call.Read<double>(0);
  const ElementReader<double> w = call.Read<double>(kWeightsInput);

  ParallelFor(call.output().count(), group_in * taps, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t image = i / pixels_out / channels_out;
      const int64_t out = i / pixels_out % channels_out;
      const int64_t first_in = out / group_out * group_in;
      double sum = 0;
      const auto add_tap = [&](int64_t tap, int64_t pixel) {
        for (int64_t in = 0; in < group_in; ++in) {
          const int64_t filter =
              kTransposed ? (first_in + in) * group_out + out % group_out : out * group_in + in;
          sum +=
              x[(image * channels_in + first_in + in) * pixels_in + pixel] * w[filter * taps + tap];
        }
      };
      if constexpr (kTransposed) {
        ForEachTransposedTap(window, i % pixels_out, add_tap);
      } else {
        ForEachTap(window, i % pixels_out, add_tap);
      }
      if (call.has_input(kBiasInput)) sum += call.Read<double>(kBiasInput)[out];
      if (call.has_input(kResidualInput)) sum += call.Read<double>(kResidualInput)[i];
      call.Write<double>().Set(i, activation.Apply(sum));
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddReferenceConvolutionKernels(KernelList& kernels) {
  kernels.push_back({.op = "Conv", .run = RunConvolution<false>});
  kernels.push_back({.op = "ConvTranspose", .run = RunConvolution<true>});
}

}  // namespace strop
