// Batch, instance, group and local response normalization.
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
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

  // An image as a matrix.
  int64_t rows() const { return is_planar ? channels : pixels; }
  int64_t columns() const { return is_planar ? pixels : channels; }
  int64_t RowCost(int64_t lanes) const { return 4 * CeilDivide(columns(), lanes); }

  int64_t images;
  int64_t channels;
  int64_t pixels;
  // Whether each channel is contiguous (NCHW). If not, the channels are last (NHWC).
  bool is_planar;
};

// Applies a mean, factor and bias to each channel. Each image has its own, `image_step` apart, or
// all images share them if that is 0.
void StandardizeRows(const MicrokernelTable& ukernels, const ChannelShape& shape,
                     const Standardization& numbers, int64_t image_step, const KernelCall& call,
                     Region rows) {
  const int64_t columns = shape.columns();
  // With channels last and shared parameters, the whole batch is one matrix.
  const int64_t height = shape.rows() * (shape.is_planar || image_step != 0 ? 1 : shape.images);
  int64_t image = rows.begin / height;
  for (int64_t row = rows.begin; row < rows.end; row = ++image * height) {
    const int64_t at = image * image_step + (shape.is_planar ? row - image * height : 0);
    ukernels.standardize(
        call.In<float>() + row * columns,
        {numbers.means + at, numbers.factors + at, numbers.biases + at, shape.is_planar},
        call.Out<float>() + row * columns, std::min(rows.end, (image + 1) * height) - row, columns);
  }
}

absl::StatusOr<double> EstimateChannelNorm(const Problem& problem, const Target& target) {
  for (const Operand& input : problem.inputs) {
    if (input.type != DataType::kF32) return Unsupported("an input is ", NameOf(input.type));
  }
  return UsualSeconds(problem, Backend::kSimd, target);
}

// Scratch memory holds each channel's factor.
struct BatchNormKernel {
  const MicrokernelTable* ukernels;
  ChannelShape shape;
  float epsilon;

  void FindFactors(const KernelCall& call, Region /*whole*/) const {
    const auto compute = ukernels->arithmetic;
    auto* factors = reinterpret_cast<float*>(call.scratch);
    const FloatRun run = {factors, 1};
    compute(Arithmetic::kAdd, {call.In<float>(kVariance), 1}, {&epsilon, 0}, factors,
            shape.channels);
    compute(Arithmetic::kSqrt, run, run, factors, shape.channels);
    compute(Arithmetic::kDiv, {call.In<float>(kScale), 1}, run, factors, shape.channels);
  }

  void Standardize(const KernelCall& call, Region rows) const {
    const auto* factors = reinterpret_cast<const float*>(call.scratch);
    StandardizeRows(*ukernels, shape, {call.In<float>(kMean), factors, call.In<float>(kBias)}, 0,
                    call, rows);
  }
};

absl::Status BindBatchNorm(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const ChannelShape shape(problem.input());
  const BatchNormKernel* kernel = binder.Keep(
      BatchNormKernel{&ukernels, shape, problem.params.Get<ChannelNormParams>().epsilon});
  binder.AddScratch(shape.channels * sizeof(float));
  binder.AddPhase<&BatchNormKernel::FindFactors>(kernel);
  binder.AddPhase<&BatchNormKernel::Standardize>(kernel, shape.images * shape.rows(),
                                                 shape.RowCost(ukernels.lanes));
  return absl::OkStatus();
}

// Group and instance normalization. The moments of short pieces are found in float, and combined in
// double. Scratch memory holds the three lists of ReductionMicrokernels::moments, and then the
// three of a Standardization.
class GroupNormKernel {
 public:
  GroupNormKernel(const Problem& problem, const Target& target)
      : ukernels_(&WidestMicrokernels(target)),
        shape_(problem.input()),
        groups_(problem.Is(op::kGroupNormalization)
                    ? problem.params.Get<GroupNormParams>().num_groups
                    : shape_.channels),
        group_channels_(shape_.channels / groups_),
        epsilon_(problem.params.Get<ChannelNormParams>().epsilon),
        is_by_group_(shape_.is_planar || groups_ == 1),
        blocks_(SliceBlocks::InPieces(
            is_by_group_ ? MiddleAxis{shape_.images * groups_, group_channels_ * shape_.pixels, 1}
                         : MiddleAxis{shape_.images, shape_.pixels, shape_.channels})) {}

  void AddPhases(Binder& binder) const {
    constexpr int64_t kMomentsCost = 6;
    binder.AddScratch(3 * (blocks_.slice_count() + list_length()) * sizeof(float));
    binder.AddPhase<&GroupNormKernel::FindMoments>(
        this, blocks_.count(), blocks_.BlockCost(kMomentsCost, ukernels_->lanes));
    binder.AddPhase<&GroupNormKernel::CombineMoments>(this);
    binder.AddPhase<&GroupNormKernel::Standardize>(this, shape_.images * shape_.rows(),
                                                   shape_.RowCost(ukernels_->lanes));
  }

 private:
  int64_t list_length() const { return shape_.images * shape_.channels; }
  float* Means(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch) + 3 * blocks_.slice_count();
  }

  void FindMoments(const KernelCall& call, Region region) const {
    auto* moments = reinterpret_cast<float*>(call.scratch);
    blocks_.ForEach(call.In<float>(), nullptr, region,
                    [&](const AxisSlices& slices, float*, int64_t index) {
                      ukernels_->reductions.moments(slices, moments + index, blocks_.slice_count());
                    });
  }

  void CombineMoments(const KernelCall& call, Region /*whole*/) const {
    const auto* moments = reinterpret_cast<const float*>(call.scratch);
    float* means = Means(call);
    float* factors = means + list_length();
    float* biases = factors + list_length();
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
  }

  void Standardize(const KernelCall& call, Region rows) const {
    const float* means = Means(call);
    StandardizeRows(*ukernels_, shape_, {means, means + list_length(), means + 2 * list_length()},
                    shape_.channels, call, rows);
  }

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

  const MicrokernelTable* ukernels_;
  ChannelShape shape_;
  int64_t groups_;
  int64_t group_channels_;
  double epsilon_;
  // Whether each group is contiguous. If not, moments are found by channel, and then combined.
  bool is_by_group_;
  SliceBlocks blocks_;
};

absl::Status BindGroupNorm(const Problem& problem, Binder& binder) {
  binder.New<GroupNormKernel>(problem, binder.target())->AddPhases(binder);
  return absl::OkStatus();
}

struct LrnKernel {
  const MicrokernelTable* ukernels;
  int64_t channels;
  int64_t before;
  int64_t after;
  float weight;
  float bias;
  float exponent;

  // Each thread has a pixel's weighted squares, padded with zeros on both sides, and then their
  // sums over the window.
  uint64_t bytes_per_thread() const {
    return AlignUp((before + 2 * channels + after) * sizeof(float));
  }

  void Run(const KernelCall& call, Region pixels) const {
    auto* padded = reinterpret_cast<float*>(call.scratch + pixels.worker * bytes_per_thread());
    float* squares = padded + before;
    float* sums = squares + channels + after;
    std::fill(padded, sums, 0.0F);
    for (int64_t at = pixels.begin * channels; at < pixels.end * channels; at += channels) {
      const FloatRun x = {call.In<float>() + at, 1};
      ukernels->arithmetic(Arithmetic::kMul, x, {&weight, 0}, squares, channels);
      ukernels->arithmetic(Arithmetic::kMul, x, {squares, 1}, squares, channels);
      for (int64_t shift = 0; shift <= before + after; ++shift) {
        ukernels->arithmetic(Arithmetic::kAdd, shift == 0 ? FloatRun{&bias, 0} : FloatRun{sums, 1},
                             {padded + shift, 1}, sums, channels);
      }
      ukernels->transcendental(Transcendental::kPow, {sums, 1}, {&exponent, 0}, sums, channels);
      ukernels->arithmetic(Arithmetic::kMul, x, {sums, 1}, call.Out<float>() + at, channels);
    }
  }
};

absl::Status BindLrn(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<LrnParams>();
  const int64_t channels = problem.input().dims[1];
  const LrnKernel lrn{.ukernels = &WidestMicrokernels(binder.target()),
                      .channels = channels,
                      .before = std::min((params.size - 1) / 2, channels),
                      .after = std::min(params.size / 2, channels),
                      .weight = params.alpha / static_cast<float>(params.size),
                      .bias = params.bias,
                      .exponent = -params.beta};
  binder.AddScratch(binder.threads() * lrn.bytes_per_thread());
  binder.AddPhase<&LrnKernel::Run>(
      binder.Keep(lrn), problem.input().count() / channels,
      (60 + 4 * (lrn.before + lrn.after)) * CeilDivide(channels, lrn.ukernels->lanes));
  return absl::OkStatus();
}

}  // namespace

void AddChannelNormKernels(KernelList& kernels) {
  const auto add = [&](OpId op, decltype(KernelDef::bind) bind, bool plain) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .layouts = {.plain = plain, .channels_last = true},
                       .estimate = EstimateChannelNorm,
                       .bind = bind,
                       .in_place_input = kData});
  };
  add(op::kBatchNormalization, BindBatchNorm, /*plain=*/true);
  add(op::kInstanceNormalization, BindGroupNorm, /*plain=*/true);
  add(op::kGroupNormalization, BindGroupNorm, /*plain=*/true);
  add(op::kLRN, BindLrn, /*plain=*/false);
}

}  // namespace strop::simd
