#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/resize_taps.h"
#include "kernels/core/parallel.h"
#include "kernels/reference/movement/common.h"

namespace strop {
namespace {

struct TappedAxis {
  size_t axis;
  ResizeTaps taps;
};

// Interpolated integers are rounded, and a cubic's overshoot must not wrap.
double RoundedToType(DataType type, double value) {
  if (!IsInteger(type)) return value;
  const bool is_signed = kSignedTypes.Contains(type);
  const double end = std::ldexp(1, static_cast<int>(SizeOf(type)) * 8 - (is_signed ? 1 : 0));
  return std::clamp(std::nearbyint(value), is_signed ? -end : 0, end - 1);
}

// `base` is the input offset along the axes that are not resized.
double Interpolate(const ElementReader<double>& input, int64_t base,
                   absl::Span<const TappedAxis> axes, DimSpan index, DimSpan strides) {
  if (axes.empty()) return input[base];
  const auto& [axis, taps] = axes.front();
  double sum = 0;
  for (int64_t t = index[axis] * taps.count; t < (index[axis] + 1) * taps.count; ++t) {
    sum += taps.weights[t] * Interpolate(input, base + taps.places[t] * strides[axis],
                                         axes.subspan(1), index, strides);
  }
  return sum;
}

void RunResize(const KernelCall& call, const std::vector<TappedAxis>& axes) {
  const DataType type = call.input().type;
  const size_t element_size = SizeOf(type);
  const bool nearest = call.params<ResizeParams>().mode == ResizeParams::Mode::kNearest;
  const double extrapolated = RoundedToType(type, call.params<ResizeParams>().extrapolation_value);
  const Dims strides = DenseStrides(call.input().dims);
  Dims other_strides = strides;
  int64_t cost = call.input().rank();
  for (const auto& [axis, taps] : axes) {
    other_strides[axis] = 0;
    cost += taps.count;
  }
  const ElementWriter<double> output = call.Write<double>();
  ParallelFor(call.output().count(), cost, [&](Share share) {
    Dims index = IndexAt(share.begin, call.output().dims);
    for (int64_t i = share.begin; i < share.end; ++i, NextIndex(index, call.output().dims)) {
      int64_t offset = OffsetOf(index, other_strides);
      const auto is_outside = [&](const TappedAxis& a) { return a.taps.outside[index[a.axis]]; };
      if (std::ranges::any_of(axes, is_outside)) {
        output.Set(i, extrapolated);
      } else if (nearest) {
        for (const auto& [axis, taps] : axes) offset += taps.places[index[axis]] * strides[axis];
        CopyBytes(call.Out() + i * element_size, call.In() + offset * element_size, element_size);
      } else {
        const double value = Interpolate(call.Read<double>(), offset, axes, index, strides);
        output.Set(i, RoundedToType(type, value));
      }
    }
  });
}

absl::StatusOr<Kernel> PrepareReferenceResize(const Problem& problem, WeightCache& /*weights*/) {
  std::vector<TappedAxis> tapped;
  if (problem.output().count() > 0) {
    STROP_ASSIGN_OR_RETURN(const std::vector<ResizedAxis> axes, ResizedAxes(problem));
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!axes[i].is_unchanged())
        tapped.push_back({i, MakeResizeTaps(problem.params.Get<ResizeParams>(), axes[i])});
    }
  }
  return Kernel{.run = [tapped = std::move(tapped)](const KernelCall& call) {
    RunResize(call, tapped);
    return absl::OkStatus();
  }};
}

}  // namespace

void AddReferenceResizeKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kResize, .prepare = PrepareReferenceResize});
}

}  // namespace strop
