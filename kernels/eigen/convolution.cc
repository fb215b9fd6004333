// Convolutions on channels-last tensors: im2col with a GEMM, depthwise, and transposed.
#include "schema/ops/convolution.h"

#include <cstring>

#include "kernels/common/channel_slopes.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/window_taps.h"
#include "kernels/eigen/convolution_shape.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/epilogue.h"
#include "kernels/eigen/gemm.h"
#include "kernels/eigen/tap_major_weights.h"
#include "schema/ops/activation.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

// What the three kernels' parameters share.
struct ConvolutionJob {
  ConvolutionJob(const Problem& problem, Binder& binder)
      : shape(problem), activation(problem.params.Get<Activation>()), packed(problem, binder) {}

  ConvolutionShape shape;
  Activation activation;
  TapMajorWeights packed;
};

// One row of the im2col matrix: what one output pixel's window covers in one group's channels, with
// zeros for padding.
void Im2Col(const ConvolutionShape& shape, const float* image, int64_t pixel, float* patch) {
  const auto& [d, h, w] = shape.window.axes;
  const auto [z, y, x] = OutputPosition(shape.window, pixel);
  const auto [first_d, end_d] = TapsWithin(d, z, 0, d.input);
  const auto [first_h, end_h] = TapsWithin(h, y, 0, h.input);
  const auto [first_w, end_w] = TapsWithin(w, x, 0, w.input);
  if ((end_d - first_d) * (end_h - first_h) * (end_w - first_w) < shape.taps) {
    std::fill_n(patch, shape.taps * shape.group_in, 0.0F);
  }
  // Neighbouring taps are one run of memory, unless something lies between them.
  const int64_t taps_per_run = shape.groups == 1 && w.dilation == 1 ? end_w - first_w : 1;
  for (int64_t i = first_d; i < end_d; ++i) {
    for (int64_t j = first_h; j < end_h; ++j) {
      const int64_t row = (d.Tap(z, i) * h.input + h.Tap(y, j)) * w.input;
      for (int64_t k = first_w; k < end_w; k += taps_per_run) {
        std::memcpy(patch + ((i * h.kernel + j) * w.kernel + k) * shape.group_in,
                    image + (row + w.Tap(x, k)) * shape.channels_in,
                    taps_per_run * shape.group_in * sizeof(float));
      }
    }
  }
}

uint64_t PatchBytesPerThread(const ConvolutionShape& shape) {
  if (shape.IsPointwise()) return 0;
  return AlignUp(std::min(kGemmTile, shape.pixels_out) * shape.taps * shape.group_in *
                 sizeof(float));
}

// For each tile of output pixels, multiplies its im2col rows by the weights.
struct Im2ColJob : ConvolutionJob {
  Im2ColJob(const Problem& problem, Binder& binder)
      : ConvolutionJob(problem, binder),
        down(CeilDivide(shape.pixels_out, kGemmTile)),
        // Deep layers have few pixels, so threads share out their channels.
        across(down < int64_t{2} * binder.threads() && shape.group_out >= kGemmTile
                   ? binder.threads()
                   : 1),
        width(CeilDivide(shape.group_out, across)),
        patches_offset(binder.AddScratch(binder.threads() * PatchBytesPerThread(shape))) {}

  void Run(const KernelCall& call, Region region) const {
    const int64_t depth = shape.taps * shape.group_in;
    const auto* weights = packed.In<float>(call);
    const auto* bias = call.In<float>(kBiasInput);
    auto* patches = reinterpret_cast<float*>(call.scratch + patches_offset +
                                             region.worker * PatchBytesPerThread(shape));
    for (int64_t i = region.begin; i < region.end; ++i) {
      const int64_t pixel = i % down * kGemmTile;
      const int64_t column = i / down % across * width;
      const int64_t group = i / down / across % shape.groups;
      const int64_t image = i / down / across / shape.groups;
      const int64_t channel = group * shape.group_out + column;
      const OutputTile tile{(image * shape.pixels_out + pixel) * shape.channels_out + channel,
                            std::min(kGemmTile, shape.pixels_out - pixel),
                            std::min(width, shape.group_out - column), shape.channels_out};
      if (tile.columns <= 0) continue;
      const float* input =
          call.In<float>() + image * shape.pixels_in * shape.channels_in + group * shape.group_in;
      MatrixView rows{patches, depth};
      if (shape.IsPointwise()) {
        rows = MatrixView{input, shape.channels_in}.From(pixel, 0);
      } else {
        for (int64_t row = 0; row < tile.rows; ++row) {
          Im2Col(shape, input, pixel + row, patches + row * depth);
        }
      }
      StartTile(call, tile, bias != nullptr ? bias + channel : nullptr);
      EigenGemm(tile.rows, tile.columns, depth, 1, rows, {weights + channel, shape.channels_out},
                call.Out<float>() + tile.offset, shape.channels_out);
      FinishTile(call, tile, activation);
    }
  }

  int64_t down;
  int64_t across;
  int64_t width;
  uint64_t patches_offset;
};

absl::Status BindByIm2Col(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<Im2ColJob>(problem, binder);
  const ConvolutionShape& shape = job->shape;
  const int64_t tile_cost =
      std::min(kGemmTile, shape.pixels_out) * shape.taps * shape.group_in * job->width / 4;
  binder.AddPhase<&Im2ColJob::Run>(job, shape.images * shape.groups * job->across * job->down,
                                   tile_cost);
  return absl::OkStatus();
}

void AddChannelProducts(const float* __restrict input, const float* __restrict weights,
                        float* __restrict sums, int64_t channels, int64_t multiplier) {
  if (multiplier == 1) {
    for (int64_t c = 0; c < channels; ++c) sums[c] += input[c] * weights[c];
    return;
  }
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t m = c * multiplier; m < (c + 1) * multiplier; ++m)
      sums[m] += input[c] * weights[m];
  }
}

// Still in the L1 cache when the activation runs.
constexpr int64_t kDepthwiseTilePixels = 16;

void ConvolveDepthwise(const ConvolutionJob& job, const KernelCall& call, Region region) {
  const ConvolutionShape& shape = job.shape;
  const auto* weights = job.packed.In<float>(call);
  const int64_t tiles = CeilDivide(shape.pixels_out, kDepthwiseTilePixels);
  const int64_t channels = shape.channels_out;
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t first = i % tiles * kDepthwiseTilePixels;
    const float* image = call.In<float>() + i / tiles * shape.pixels_in * shape.channels_in;
    const OutputTile tile{(i / tiles * shape.pixels_out + first) * channels,
                          std::min(kDepthwiseTilePixels, shape.pixels_out - first), channels,
                          channels};
    StartTile(call, tile, call.In<float>(kBiasInput));
    for (int64_t row = 0; row < tile.rows; ++row) {
      float* sums = call.Out<float>() + tile.offset + row * channels;
      ForEachTap(shape.window, first + row, [&](int64_t tap, int64_t pixel) {
        AddChannelProducts(image + pixel * shape.channels_in, weights + tap * channels, sums,
                           shape.channels_in, shape.group_out);
      });
    }
    FinishTile(call, tile, job.activation);
  }
}

absl::Status BindEigenDepthwise(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<ConvolutionJob>(problem, binder);
  const ConvolutionShape& shape = job->shape;
  if (!shape.IsDepthwise()) return Unsupported("it is not depthwise");
  binder.AddPhase<ConvolveDepthwise>(
      job, shape.images * CeilDivide(shape.pixels_out, kDepthwiseTilePixels),
      kDepthwiseTilePixels * shape.taps * shape.channels_out / 2);
  return absl::OkStatus();
}

// For a transposed convolution: adds the contribution of one input row to `count` pixels of an
// output row, from `first` on. Each tap is one GEMM, whose result goes to every stride-th pixel.
void SpreadRow(const ConvolutionShape& shape, const float* input_row, const float* row_weights,
               float* output_row, int64_t first, int64_t count) {
  const WindowAxis& w = shape.window.axes.back();
  for (int64_t tap = 0; tap < w.kernel; ++tap) {
    const int64_t begin = std::max<int64_t>(CeilDivide(first - w.Tap(0, tap), w.stride), 0);
    const int64_t end = std::min(CeilDivide(first + count - w.Tap(0, tap), w.stride), w.input);
    for (int64_t group = 0; group < shape.groups && begin < end; ++group) {
      EigenGemm(end - begin, shape.group_out, shape.group_in, 1,
                MatrixView{input_row, shape.channels_in}.From(begin, group * shape.group_in),
                MatrixView{row_weights, shape.channels_out}.From(tap * shape.group_in,
                                                                 group * shape.group_out),
                output_row + w.Tap(begin, tap) * shape.channels_out + group * shape.group_out,
                w.stride * shape.channels_out);
    }
  }
}

// Threads own pieces of output rows, so overlapping windows do not race.
struct TransposedJob : ConvolutionJob {
  TransposedJob(const Problem& problem, Binder& binder) : ConvolutionJob(problem, binder) {
    const WindowAxis& w = shape.window.axes.back();
    rows_out = shape.pixels_out / w.output;
    length = std::min(kGemmTile * w.stride, w.output);
    pieces = CeilDivide(w.output, length);
  }

  void Run(const KernelCall& call, Region region) const {
    const auto* weights = packed.In<float>(call);
    const WindowAxis& w = shape.window.axes.back();
    // The same window with each row as one pixel.
    Window rows = shape.window;
    rows.axes.back() = {};
    for (int64_t i = region.begin; i < region.end; ++i) {
      const int64_t first = i % pieces * length;
      const int64_t row = i / pieces;
      const float* image = call.In<float>() + row / rows_out * shape.pixels_in * shape.channels_in;
      const OutputTile tile{(row * w.output + first) * shape.channels_out,
                            std::min(length, w.output - first), shape.channels_out,
                            shape.channels_out};
      StartTile(call, tile, call.In<float>(kBiasInput));
      ForEachTransposedTap(rows, row % rows_out, [&](int64_t tap, int64_t input_row) {
        SpreadRow(shape, image + input_row * w.input * shape.channels_in,
                  weights + tap * w.kernel * shape.group_in * shape.channels_out,
                  call.Out<float>() + row * w.output * shape.channels_out, first, tile.rows);
      });
      FinishTile(call, tile, activation);
    }
  }

  int64_t rows_out;
  // Of a piece, in pixels.
  int64_t length;
  // In one row.
  int64_t pieces;
};

absl::Status BindEigenTransposed(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<TransposedJob>(problem, binder);
  const ConvolutionShape& shape = job->shape;
  binder.AddPhase<&TransposedJob::Run>(job, shape.images * job->rows_out * job->pieces,
                                       job->length * shape.group_in * shape.channels_out / 4);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateByPatches(const Problem& problem, const Target& target) {
  const ConvolutionShape shape(problem);
  if (shape.IsDepthwise()) return Unsupported("it is depthwise");
  const double patches = static_cast<double>(shape.images * shape.pixels_out) *
                         static_cast<double>(shape.taps * shape.channels_in * sizeof(float));
  return EigenProductSeconds(problem, problem.output().dims[1], target) +
         (shape.IsPointwise() ? 0 : ReorderSeconds(patches, target));
}

absl::StatusOr<double> EstimateEigenTransposed(const Problem& problem, const Target& target) {
  return EigenProductSeconds(problem, problem.output().dims[1], target);
}

absl::StatusOr<double> EstimateDepthwise(const Problem& problem, const Target& target) {
  const ConvolutionShape shape(problem);
  if (!shape.IsDepthwise()) return Unsupported("it is not depthwise");
  // Twice the usual time, since the accumulators are loaded and stored for every tap.
  return 2 * UsualSeconds(problem, Backend::kEigen, target);
}

template <auto kBind>
absl::Status BindWithSlopes(const Problem& problem, Binder& binder) {
  STROP_RETURN_IF_ERROR(kBind(problem, binder));
  AddSlopesPhase(problem, binder);
  return absl::OkStatus();
}

}  // namespace

void AddEigenConvolutionKernels(KernelList& kernels) {
  KernelDef def{.op = op::kConv,
                .backend = Backend::kEigen,
                .types = {DataType::kF32},
                .layouts = {.plain = false, .channels_last = true},
                .estimate = EstimateByPatches,
                .compile = TapMajorWeights::Compile,
                .bind = BindWithSlopes<BindByIm2Col>,
                .in_place_input = kResidualInput};
  kernels.push_back(def);

  def.variant = "depthwise";
  def.estimate = EstimateDepthwise;
  def.bind = BindWithSlopes<BindEigenDepthwise>;
  kernels.push_back(def);

  def.op = op::kConvTranspose;
  def.variant = "";
  def.estimate = EstimateEigenTransposed;
  def.bind = BindWithSlopes<BindEigenTransposed>;
  kernels.push_back(def);
}

}  // namespace strop
