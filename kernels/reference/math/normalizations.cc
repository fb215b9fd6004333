#include "schema/ops/math/normalizations.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/math/axis_slices.h"
#include "kernels/reference/math/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

template <bool kLogarithm>
absl::Status RunReferenceSoftmax(const KernelCall& call, Region region) {
  const ElementReader<double> x = call.Read<double>();
  return ForEachSliceOnAxis(call, region, [&](const AxisSlice& slice) {
    const double largest = LargestIn(x, slice);
    const double sum = slice.Sum([&](int64_t i) { return std::exp(x[i] - largest); });
    slice.ForEach([&](int64_t i) {
      const double shifted = x[i] - largest;
      call.Write<double>().Set(i, kLogarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
    });
  });
}

absl::Status RunHardmax(const KernelCall& call, Region region) {
  return ForEachSliceOnAxis(call, region, [&](const AxisSlice& slice) {
    const int64_t winner = slice.At(PlaceOfExtreme(call.Read<double>(), slice, {}));
    slice.ForEach([&](int64_t i) { call.Write<double>().Set(i, i == winner ? 1 : 0); });
  });
}

absl::Status RunLpNormalization(const KernelCall& call, Region region) {
  const ElementReader<double> x = call.Read<double>();
  const bool euclidean = call.params<LpNormParams>().p == 2;
  return ForEachSliceOnAxis(call, region, [&](const AxisSlice& slice) {
    const double norm = euclidean ? std::sqrt(slice.Sum([&](int64_t i) { return x[i] * x[i]; }))
                                  : slice.Sum([&](int64_t i) { return std::fabs(x[i]); });
    slice.ForEach([&](int64_t i) { call.Write<double>().Set(i, norm == 0 ? 0 : x[i] / norm); });
  });
}

absl::Status RunLrn(const KernelCall& call, Region region) {
  const ElementReader<double> x = call.Read<double>();
  const int64_t size = call.params<LrnParams>().size;
  const double weight = call.params<LrnParams>().alpha / static_cast<double>(size);
  const double beta = call.params<LrnParams>().beta;
  const double bias = call.params<LrnParams>().bias;
  return ForEachSlice(call.input().dims, {1}, region, [&](const AxisSlice& channels) {
    for (int64_t channel = 0; channel < channels.size; ++channel) {
      const int64_t last = std::min(channel + size / 2, channels.size - 1);
      double sum = 0;
      for (int64_t near = std::max<int64_t>(channel - (size - 1) / 2, 0); near <= last; ++near) {
        sum += x[channels.At(near)] * x[channels.At(near)];
      }
      const int64_t i = channels.At(channel);
      call.Write<double>().Set(i, x[i] / std::pow(bias + weight * sum, beta));
    }
  });
}

absl::Status BindLrn(const Problem& problem, Binder& binder) {
  return BindSlices(problem, binder, RunLrn, problem.input().count() / problem.input().dims[1]);
}

float EpsilonOf(const KernelCall& call) {
  const auto* layer_norm = call.problem.params.Find<LayerNormParams>();
  return layer_norm != nullptr ? layer_norm->epsilon : call.params<ChannelNormParams>().epsilon;
}

// Shifts and scales numbers to a mean of 0 and a variance of 1.
struct Standardizer {
  double mean;
  double inverse_deviation;

  Standardizer(const KernelCall& call, double center, double variance)
      : mean(center), inverse_deviation(1 / std::sqrt(variance + EpsilonOf(call))) {}

  // From the statistics of a slice of input 0. Unless `centered`, its mean is taken to be 0.
  static Standardizer Of(const KernelCall& call, const AxisSlice& slice, bool centered) {
    const ElementReader<double> x = call.Read<double>();
    const auto count = static_cast<double>(slice.size);
    const double mean = centered ? slice.Sum([&](int64_t i) { return x[i]; }) / count : 0;
    return {call, mean,
            slice.Sum([&](int64_t i) { return (x[i] - mean) * (x[i] - mean); }) / count};
  }

  double operator()(double x) const { return (x - mean) * inverse_deviation; }
};

// Writes element i, standardized, with the scale and bias of its channel.
void WriteWithChannelParameters(const KernelCall& call, const Standardizer& standardize, int64_t i,
                                int64_t channel) {
  call.Write<double>().Set(i, standardize(call.Read<double>()[i]) * call.Read<double>(1)[channel] +
                                  call.Read<double>(2)[channel]);
}

int64_t PixelsPerChannel(const Operand& operand) {
  return operand.rank() > 2 ? ElementCount(DimSpan(operand.dims).subspan(2)) : 1;
}

absl::Status RunBatchNormalization(const KernelCall& call, Region region) {
  const Dims dims = {call.input().dims[0], call.input(1).count(), PixelsPerChannel(call.input())};
  return ForEachSlice(dims, {0, 2}, region, [&](const AxisSlice& slice) {
    const int64_t channel = slice.number;
    const Standardizer standardize(call, call.Read<double>(3)[channel],
                                   call.Read<double>(4)[channel]);
    slice.ForEach([&](int64_t i) { WriteWithChannelParameters(call, standardize, i, channel); });
  });
}

absl::Status BindBatchNormalization(const Problem& problem, Binder& binder) {
  return BindSlices(problem, binder, RunBatchNormalization, problem.input(1).count());
}

// InstanceNormalization has a group for each channel.
int64_t NormalizedGroups(const Problem& problem) {
  return problem.Is(op::kGroupNormalization) ? problem.params.Get<GroupNormParams>().num_groups
                                             : problem.input().dims[1];
}

absl::Status RunGroupNormalization(const KernelCall& call, Region region) {
  const int64_t groups = NormalizedGroups(call.problem);
  const int64_t channels = call.input().dims[1];
  const int64_t pixels = PixelsPerChannel(call.input());
  const Dims dims = {call.input().dims[0] * groups, channels / groups * pixels};
  return ForEachSlice(dims, {1}, region, [&](const AxisSlice& slice) {
    const Standardizer standardize = Standardizer::Of(call, slice, /*centered=*/true);
    slice.ForEach([&](int64_t i) {
      WriteWithChannelParameters(call, standardize, i, i / pixels % channels);
    });
  });
}

absl::Status BindGroupNormalization(const Problem& problem, Binder& binder) {
  return BindSlices(problem, binder, RunGroupNormalization,
                    problem.input().dims[0] * NormalizedGroups(problem));
}

// LayerNormalization if kCentered, otherwise RMSNormalization.
template <bool kCentered>
absl::Status RunLayerNormalization(const KernelCall& call, Region region) {
  const Dims& dims = call.input().dims;
  Dims axes = AllAxes(std::ssize(dims));
  axes.erase(axes.begin(),
             axes.begin() + WrapAxis(call.params<LayerNormParams>().axis, std::ssize(dims)));
  const Dims scale_strides = BroadcastStrides(call.input(1).dims, dims);
  const Dims bias_strides = call.has_input(2) ? BroadcastStrides(call.input(2).dims, dims) : Dims();
  return ForEachSlice(dims, axes, region, [&](const AxisSlice& slice) {
    const Standardizer standardize = Standardizer::Of(call, slice, kCentered);
    if (call.outputs.size() > 1) call.Write<double>(1).Set(slice.number, standardize.mean);
    if (call.outputs.size() > 2) {
      call.Write<double>(2).Set(slice.number, standardize.inverse_deviation);
    }
    if (slice.size == 0) return;
    Dims index = IndexAt(slice.start, dims);
    slice.ForEach([&](int64_t i) {
      const double scale = call.Read<double>(1)[OffsetOf(index, scale_strides)];
      const double bias =
          call.has_input(2) ? call.Read<double>(2)[OffsetOf(index, bias_strides)] : 0;
      call.Write<double>().Set(i, standardize(call.Read<double>()[i]) * scale + bias);
      NextIndex(index, dims);
    });
  });
}

template <bool kCentered>
absl::Status BindLayerNormalization(const Problem& problem, Binder& binder) {
  const DimSpan dims = problem.input().dims;
  const int64_t axis = WrapAxis(problem.params.Get<LayerNormParams>().axis, std::ssize(dims));
  return BindSlices(problem, binder, RunLayerNormalization<kCentered>,
                    ElementCount(dims.first(axis)));
}

}  // namespace

void AddReferenceNormalizationKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kSoftmax, .bind = BindSlicesOnAxis<RunReferenceSoftmax<false>>});
  kernels.push_back({.op = op::kLogSoftmax, .bind = BindSlicesOnAxis<RunReferenceSoftmax<true>>});
  kernels.push_back({.op = op::kHardmax, .bind = BindSlicesOnAxis<RunHardmax>});
  kernels.push_back({.op = op::kLpNormalization, .bind = BindSlicesOnAxis<RunLpNormalization>});
  kernels.push_back({.op = op::kLRN, .bind = BindLrn});
  kernels.push_back({.op = op::kBatchNormalization, .bind = BindBatchNormalization});
  kernels.push_back({.op = op::kInstanceNormalization, .bind = BindGroupNormalization});
  kernels.push_back({.op = op::kGroupNormalization, .bind = BindGroupNormalization});
  kernels.push_back({.op = op::kLayerNormalization, .bind = BindLayerNormalization<true>});
  kernels.push_back({.op = op::kRMSNormalization, .bind = BindLayerNormalization<false>});
}

}  // namespace strop
