// Batch, instance, group and local response normalization.
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/slice_blocks.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/normalizations.h"

namespace strop::simd {
namespace {

enum NormInput : uint8_t { kData, kScale, kBias, kMean, kVariance };

struct ChannelShape {
  explicit ChannelShape(const Operand& x)
      : images(x.dims[0]),
        channels(x.rank() > 1 ? x.dims[1] : 1),
        pixels(x.count() / images / channels),
        is_planar(channels == 1 || (x.layout.is_plain() && pixels > 1)) {}

  int64_t images;
  int64_t channels;
  int64_t pixels;
  // Whether each channel is contiguous (NCHW). If not, the channels are last (NHWC).
  bool is_planar;
};

// Applies a mean, factor and bias to each channel. Each image has its own, `image_step` apart, or
// all images share them if that is 0.
void StandardizeChannels(const KernelCall& call, const ChannelShape& shape,
                         const Standardization& numbers, int64_t image_step) {
  const int64_t columns = shape.is_planar ? shape.pixels : shape.channels;
  const int64_t rows = shape.is_planar ? shape.channels : shape.pixels;
  // With channels last and shared parameters, the whole batch is one matrix.
  const int64_t height = shape.is_planar || image_step != 0 ? rows : rows * shape.images;
  const int64_t row_cost = 4 * CeilDivide(columns, WidestMicrokernels().lanes);
  ParallelFor(shape.images * rows, row_cost, [&](Share share) {
    int64_t image = share.begin / height;
    for (int64_t row = share.begin; row < share.end; row = ++image * height) {
      const int64_t at = image * image_step + (shape.is_planar ? row - image * height : 0);
      WidestMicrokernels().standardize(
          call.In<float>() + row * columns,
          {numbers.means + at, numbers.factors + at, numbers.biases + at, shape.is_planar},
          call.Out<float>() + row * columns, std::min(share.end, (image + 1) * height) - row,
          columns);
    }
  });
}

absl::StatusOr<double> EstimateChannelNorm(const Problem& problem) {
  for (const Operand& input : problem.inputs) {
    if (input.type != DataType::kF32) return Unsupported("an input is ", NameOf(input.type));
  }
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareBatchNorm(const Problem& problem, WeightCache& /*weights*/) {
  const ChannelShape shape(problem.input());
  const auto run = [shape, epsilon = problem.params.Get<ChannelNormParams>().epsilon](
                       const KernelCall& call) {
    const auto compute = WidestMicrokernels().arithmetic;
    auto* factors = reinterpret_cast<float*>(call.scratch);
    const FloatRun run = {factors, 1};
    compute(Arithmetic::kAdd, {call.In<float>(kVariance), 1}, {&epsilon, 0}, factors,
            shape.channels);
    compute(Arithmetic::kSqrt, run, run, factors, shape.channels);
    compute(Arithmetic::kDiv, {call.In<float>(kScale), 1}, run, factors, shape.channels);
    StandardizeChannels(call, shape, {call.In<float>(kMean), factors, call.In<float>(kBias)}, 0);
    return absl::OkStatus();
  };
  return Kernel{.run = run,
                .scratch_bytes = static_cast<uint64_t>(shape.channels) * sizeof(float),
                .in_place_input = kData};
}

// Group and instance normalization. The moments of short pieces are found in float, and combined in
// double. Scratch memory holds the three lists of ReductionMicrokernels::moments, and then the
// three of a Standardization.
class GroupNormKernel {
 public:
  explicit GroupNormKernel(const Problem& problem)
      : shape_(problem.input()),
        groups_(problem.Is(op::kGroupNormalization)
                    ? problem.params.Get<GroupNormParams>().num_groups
                    : shape_.channels),
        group_channels_(shape_.channels / groups_),
        epsilon_(problem.params.Get<ChannelNormParams>().epsilon),
        is_by_group_(shape_.is_planar || groups_ == 1),
        blocks_(SliceBlocks::InPieces(
            is_by_group_ ? MiddleAxis{shape_.images * groups_, group_channels_ * shape_.pixels, 1}
                         : MiddleAxis{shape_.images, shape_.pixels, shape_.channels})) {}

  uint64_t scratch_bytes() const {
    return 3 * (blocks_.slice_count() + shape_.images * shape_.channels) * sizeof(float);
  }

  absl::Status operator()(const KernelCall& call) const {
    constexpr int64_t kMomentsCost = 6;
    auto* moments = reinterpret_cast<float*>(call.scratch);
    blocks_.ForEach(call.In<float>(), nullptr, kMomentsCost,
                    [&](const AxisSlices& slices, float*, int64_t index) {
                      WidestMicrokernels().reductions.moments(slices, moments + index,
                                                              blocks_.slice_count());
                    });
    float* means = moments + 3 * blocks_.slice_count();
    float* factors = means + shape_.images * shape_.channels;
    float* biases = factors + shape_.images * shape_.channels;
    for (int64_t group = 0; group < shape_.images * groups_; ++group) {
      const auto [mean, variance] = MeanAndVariance(moments, group);
      const double inverse_deviation = 1 / std::sqrt(variance + epsilon_);
      int64_t channel = group % groups_ * group_channels_;
      for (int64_t i = group * group_channels_; i < (group + 1) * group_channels_; ++i, ++channel) {
        means[i] = static_cast<float>(mean);
        factors[i] = static_cast<float>(inverse_deviation * call.In<float>(kScale)[channel]);
        // The error of rounding the mean to float is made up for in the bias.
        biases[i] =
            static_cast<float>(call.In<float>(kBias)[channel] - (mean - means[i]) * factors[i]);
      }
    }
    StandardizeChannels(call, shape_, {means, factors, biases}, shape_.channels);
    return absl::OkStatus();
  }

 private:
  std::pair<double, double> MeanAndVariance(const float* moments, int64_t group) const {
    const int64_t step = blocks_.shape().inner;
    const int64_t width = is_by_group_ ? 1 : group_channels_;
    const int64_t first = is_by_group_ ? group * blocks_.pieces()
                                       : group / groups_ * blocks_.pieces() * step +
                                             group % groups_ * group_channels_;
    const float* origins = moments + first;
    const float* offsets = origins + blocks_.slice_count();
    const float* squares = offsets + blocks_.slice_count();
    // Both sums are of differences from the group's first element, which avoids cancellation.
    double sum = 0;
    double square_sum = 0;
    for (int64_t piece = 0; piece < blocks_.pieces(); ++piece) {
      const auto length = static_cast<double>(blocks_.PieceLength(piece));
      for (int64_t i = piece * step; i < piece * step + width; ++i) {
        const double distance = static_cast<double>(origins[i]) - origins[0] + offsets[i];
        sum += length * distance;
        square_sum += squares[i] + length * distance * distance;
      }
    }
    const auto count = static_cast<double>(group_channels_ * shape_.pixels);
    return {origins[0] + sum / count, std::abs(square_sum - sum * sum / count) / count};
  }

  ChannelShape shape_;
  int64_t groups_;
  int64_t group_channels_;
  double epsilon_;
  // Whether each group is contiguous. If not, moments are found by channel, and then combined.
  bool is_by_group_;
  SliceBlocks blocks_;
};

absl::StatusOr<Kernel> PrepareGroupNorm(const Problem& problem, WeightCache& /*weights*/) {
  const GroupNormKernel kernel(problem);
  return Kernel{.run = kernel, .scratch_bytes = kernel.scratch_bytes(), .in_place_input = kData};
}

absl::StatusOr<Kernel> PrepareLrn(const Problem& problem, WeightCache& /*weights*/) {
  const int64_t channels = problem.input().dims[1];
  const int64_t size = problem.params.Get<LrnParams>().size;
  const int64_t before = std::min((size - 1) / 2, channels);
  const int64_t after = std::min(size / 2, channels);
  const float weight = problem.params.Get<LrnParams>().alpha / static_cast<float>(size);
  const float bias = problem.params.Get<LrnParams>().bias;
  const float exponent = -problem.params.Get<LrnParams>().beta;
  // Each thread has a pixel's weighted squares, padded with zeros on both sides, and then their
  // sums over the window.
  const uint64_t bytes_per_thread = AlignUp((before + 2 * channels + after) * sizeof(float));
  const auto run = [=](const KernelCall& call) {
    const MicrokernelTable& ukernels = WidestMicrokernels();
    const int64_t cost = (60 + 4 * (before + after)) * CeilDivide(channels, ukernels.lanes);
    ParallelFor(call.input().count() / channels, cost, [&](Share share) {
      auto* padded = reinterpret_cast<float*>(call.scratch + share.worker * bytes_per_thread);
      float* squares = padded + before;
      float* sums = squares + channels + after;
      std::fill(padded, sums, 0.0F);
      for (int64_t at = share.begin * channels; at < share.end * channels; at += channels) {
        const FloatRun x = {call.In<float>() + at, 1};
        ukernels.arithmetic(Arithmetic::kMul, x, {&weight, 0}, squares, channels);
        ukernels.arithmetic(Arithmetic::kMul, x, {squares, 1}, squares, channels);
        for (int64_t shift = 0; shift <= before + after; ++shift) {
          ukernels.arithmetic(Arithmetic::kAdd, shift == 0 ? FloatRun{&bias, 0} : FloatRun{sums, 1},
                              {padded + shift, 1}, sums, channels);
        }
        ukernels.transcendental(Transcendental::kPow, {sums, 1}, {&exponent, 0}, sums, channels);
        ukernels.arithmetic(Arithmetic::kMul, x, {sums, 1}, call.Out<float>() + at, channels);
      }
    });
    return absl::OkStatus();
  };
  return Kernel{
      .run = run, .scratch_bytes = ThreadCount() * bytes_per_thread, .in_place_input = kData};
}

}  // namespace

void AddChannelNormKernels(KernelList& kernels) {
  const auto add = [&](OpId op, decltype(KernelDef::prepare) prepare, bool plain) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .layouts = {.plain = plain, .channels_last = true},
                       .estimate = EstimateChannelNorm,
                       .prepare = prepare});
  };
  add(op::kBatchNormalization, PrepareBatchNorm, /*plain=*/true);
  add(op::kInstanceNormalization, PrepareGroupNorm, /*plain=*/true);
  add(op::kGroupNormalization, PrepareGroupNorm, /*plain=*/true);
  add(op::kLRN, PrepareLrn, /*plain=*/false);
}

}  // namespace strop::simd
