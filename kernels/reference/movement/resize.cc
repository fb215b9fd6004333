#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "kernels/common/resize_taps.h"
#include "kernels/core/middle_axis.h"
#include "kernels/reference/movement/common.h"

namespace strop {
namespace {

// The taps of every output index of one axis, `count` for each.
struct TappedAxis {
  size_t axis;
  int64_t count;
  int64_t* places;
  double* weights;
  bool* outside;
};

// What is resized: the input, or doubles at an offset in the scratch memory.
struct ResizeSource {
  ElementReader<double> In(const KernelCall& call) const {
    return offset ? ElementReader<double>(DataType::kF64, call.scratch + *offset)
                  : call.Read<double>();
  }

  FixedDims dims;
  std::optional<uint64_t> offset;
};

// An antialiased axis has many taps, so it shrinks first and by itself. Together with an axis that
// grows, it would take quadratic time.
struct ShrinkPass {
  void Run(const KernelCall& call, Region region) const {
    const ElementReader<double> input = source.In(call);
    const MiddleAxis shape = MiddleAxis::Of(source.dims, static_cast<int64_t>(taps.axis));
    auto* output = reinterpret_cast<double*>(call.scratch + target);
    for (int64_t i = region.begin; i < region.end; ++i) {
      const int64_t base = i / shape.inner / size * shape.size * shape.inner + i % shape.inner;
      const int64_t first = i / shape.inner % size * taps.count;
      output[i] = 0;
      for (int64_t t = first; t < first + taps.count; ++t) {
        output[i] += taps.weights[t] * input[base + taps.places[t] * shape.inner];
      }
    }
  }

  ResizeSource source;
  TappedAxis taps;
  // Of the axis, once it has shrunk.
  int64_t size;
  uint64_t target;
};

struct TappedResize {
  ResizeSource source;
  FixedVector<TappedAxis, kMaxRank> axes;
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
  const TappedAxis& taps = axes.front();
  const size_t axis = taps.axis;
  double sum = 0;
  for (int64_t t = index[axis] * taps.count; t < (index[axis] + 1) * taps.count; ++t) {
    sum += taps.weights[t] * Interpolate(input, base + taps.places[t] * strides[axis],
                                         axes.subspan(1), index, strides);
  }
  return sum;
}

void RunResize(const TappedResize& resize, const KernelCall& call, Region region) {
  const auto& [source, axes] = resize;
  const DataType type = call.input().type;
  const size_t element_size = SizeOf(type);
  const bool nearest = call.params<ResizeParams>().mode == ResizeParams::Mode::kNearest;
  const double extrapolated = RoundedToType(type, call.params<ResizeParams>().extrapolation_value);
  const Dims strides = DenseStrides(source.dims);
  Dims other_strides = strides;
  for (const TappedAxis& a : axes) other_strides[a.axis] = 0;
  const ElementWriter<double> output = call.Write<double>();
  Dims index = IndexAt(region.begin, call.output().dims);
  for (int64_t i = region.begin; i < region.end; ++i, NextIndex(index, call.output().dims)) {
    int64_t offset = OffsetOf(index, other_strides);
    const auto is_outside = [&](const TappedAxis& a) { return a.outside[index[a.axis]]; };
    if (std::ranges::any_of(axes, is_outside)) {
      output.Set(i, extrapolated);
    } else if (nearest) {
      for (const TappedAxis& a : axes) offset += a.places[index[a.axis]] * strides[a.axis];
      CopyBytes(call.Out() + i * element_size, call.In() + offset * element_size, element_size);
    } else {
      const double value = Interpolate(source.In(call), offset, axes, index, strides);
      output.Set(i, RoundedToType(type, value));
    }
  }
}

// Gives the taps that pass the shrunk axis on as it is.
TappedAxis AddShrinkPass(const TappedAxis& taps, int64_t size, ResizeSource& source,
                         Binder& binder) {
  auto* pass = binder.Keep(ShrinkPass{source, taps, size, 0});
  source.dims[taps.axis] = size;
  const int64_t count = ElementCount(source.dims);
  source.offset = pass->target = binder.AddScratch(count * sizeof(double));
  binder.AddPhase<&ShrinkPass::Run>(pass, count, taps.count);
  const absl::Span<int64_t> places = binder.NewArray<int64_t>(size);
  const absl::Span<double> weights = binder.NewArray<double>(size);
  std::iota(places.begin(), places.end(), 0);
  std::ranges::fill(weights, 1);
  return {taps.axis, 1, places.data(), weights.data(), taps.outside};
}

absl::Status BindReferenceResize(const Problem& problem, Binder& binder) {
  STROP_ASSIGN_OR_RETURN(const ResizedAxisList axes, ResizedAxes(problem));
  auto* resize = binder.New<TappedResize>();
  resize->source.dims = FixedDims(problem.input().dims);
  int64_t cost = problem.input().rank();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].is_unchanged()) continue;
    const ResizeTaps taps(problem.params.Get<ResizeParams>(), axes[axis]);
    const int64_t size = axes[axis].to;
    const int64_t count = taps.count();
    const TappedAxis table = {axis, count, binder.NewArray<int64_t>(size * count).data(),
                              binder.NewArray<double>(size * count).data(),
                              binder.NewArray<bool>(size).data()};
    for (int64_t i = 0; i < size; ++i) {
      taps.At(i, table.places + i * count, table.weights + i * count);
      table.outside[i] = taps.IsOutside(i);
    }
    constexpr int64_t kCubicTaps = 4;
    const bool goes_first = count > kCubicTaps && size < axes[axis].from;
    resize->axes.push_back(goes_first ? AddShrinkPass(table, size, resize->source, binder) : table);
    cost += resize->axes.back().count;
  }
  binder.AddPhase<RunResize>(resize, problem.output().count(), cost);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceResizeKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kResize, .bind = BindReferenceResize});
}

}  // namespace strop
