#include "kernels/common/channel_slopes.h"

#include <algorithm>

#include "kernels/common/float4.h"
#include "schema/ops/convolution.h"

namespace strop {
namespace {

// Every layout is a series of planes, in each of which the slopes repeat with a period: all the
// channels if those are last, a block of them, or one.
struct SlopesPass {
  void Run(const KernelCall& call, Region region) const {
    float* results = scratch_offset ? reinterpret_cast<float*>(call.scratch + *scratch_offset)
                                    : call.Out<float>();
    for (int64_t task = region.begin; task < region.end; ++task) {
      const int64_t plane = task / runs_per_plane;
      const int64_t start = task % runs_per_plane * run;
      float* y = results + plane * plane_size + start;
      MapFloat4(
          y, std::min(run, plane_size - start),
          [](Float4 x, Float4 slope) { return Select(x < 0, x * slope, x); }, y,
          repeated + plane % planes_per_image * run);
    }
  }

  std::optional<uint64_t> scratch_offset;
  // For each plane of an image, the slopes of one run, which is some whole periods.
  const float* repeated;
  int64_t run;
  int64_t plane_size;
  int64_t runs_per_plane;
  int64_t planes_per_image;
};

}  // namespace

bool AddSlopesPhase(const Problem& problem, Binder& binder,
                    std::optional<uint64_t> scratch_offset) {
  const absl::Span<const float> slopes = SlopesOf(problem.params);
  if (slopes.empty()) return false;
  const Operand& output = problem.output();
  const int64_t channels = output.dims[1];
  const int64_t pixels = ElementCount(DimSpan(output.dims).subspan(2));
  const int64_t period = output.layout.is_plain()     ? 1
                         : output.layout.block() != 0 ? output.layout.block()
                                                      : channels;
  const int64_t planes = CeilDivide(channels, period);
  // Long enough to hide the divisions that start a run.
  const int64_t least_run = planes == 1 ? 256 : 64;
  const int64_t run = period * std::min(pixels, CeilDivide(least_run, period));
  const absl::Span<float> repeated = binder.NewArray<float>(planes * run);
  for (int64_t i = 0; i < planes * run; ++i) {
    const int64_t channel = i / run * period + i % period;
    repeated[i] = channel < channels ? slopes[channel] : 0;
  }
  const SlopesPass pass{.scratch_offset = scratch_offset,
                        .repeated = repeated.data(),
                        .run = run,
                        .plane_size = pixels * period,
                        .runs_per_plane = CeilDivide(pixels * period, run),
                        .planes_per_image = planes};
  binder.AddPhase<&SlopesPass::Run>(binder.Keep(pass),
                                    output.dims[0] * planes * pass.runs_per_plane, run);
  return true;
}

}  // namespace strop
