// SqueezeExcite with channels last. The threads sum pieces of the picture, and then one of them
// takes each image through both layers. It computes in float32, also for an input of halves.
#include "schema/ops/squeeze_excite.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "kernels/common/float_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// A piece is summed as a matrix of up to kPieceRows rows, which keeps a float sum accurate. A row
// has as many pixels as make kRowFloats, so that few channels fill whole vectors too.
constexpr int64_t kPieceRows = 64;
constexpr int64_t kRowFloats = 128;

class GateLayer {
 public:
  GateLayer(const Problem& problem, int layer, const MicrokernelTable& ukernels, WeightCache& cache)
      : GateLayer(problem.input(SqueezeExciteParams::WeightsInput(layer)), ukernels, cache) {
    const Tensor bias = problem.input(SqueezeExciteParams::BiasInput(layer)).constant.Load();
    ConvertFloats(bias.type(), bias.data(), DataType::kF32, bias_.data(), bias.count());
    floats_ = FloatEpilogueOf(problem.params.Get<SqueezeExciteParams>().activations[layer]);
  }

  void Apply(const MicrokernelTable& ukernels, const float* x, float* y) const {
    GemmBlock block = DenseGemmBlock(x, 0, 1, depth_, 0);
    block.epilogue.floats = floats_;
    for (int64_t panel = 0; panel < panels_.count; ++panel) {
      const int64_t first = panels_.First(panel);
      block.weights = reinterpret_cast<const char*>(weights_.data()) + 4 * depth_ * first;
      block.columns = panels_.Columns(panel);
      block.epilogue.bias = bias_.data() + first;
      block.epilogue.output = reinterpret_cast<char*>(y + first);
      ukernels.gemm_f32.run(block);
    }
  }

 private:
  GateLayer(const Operand& weights, const MicrokernelTable& ukernels, WeightCache& cache)
      : depth_(weights.dims[1]),
        panels_(ukernels, GemmType::kF32, weights.dims[0]),
        bias_(panels_.padded) {
    const WeightPacking packing{.gemm_type = GemmType::kF32,
                                .panels = panels_,
                                .groups = 1,
                                .steps = {.column = depth_, .row = {0, 0, 0, 1}},
                                .row_sizes = {1, 1, 1, depth_},
                                .segment_length = depth_};
    weights_ = cache.Pack(weights.constant, packing.Key(), packing.byte_size(),
                          [&](const Tensor& source, std::byte* packed) {
                            const Tensor floats =
                                source.type() == DataType::kF32
                                    ? source
                                    : ConvertedFloats(source, DataType::kF32).Load();
                            packing.PackFloats(floats.data(), packed);
                          });
    if (weights.type != DataType::kF32) return;
    PackedParts all;
    all.Add(packing, weights_);
    all.OfferFor(weights.constant, {}, cache);
  }

  int64_t depth_;
  Panels panels_;
  Bytes weights_;
  std::vector<float> bias_;
  FloatEpilogue floats_{};
};

using GateLayers = std::array<GateLayer, 2>;

// Scratch memory holds each piece's sums, and then some floats for each worker.
struct GateJob {
  float* OwnFloats(const KernelCall& call, int worker) const {
    return reinterpret_cast<float*>(call.scratch + workers_offset + worker * worker_bytes);
  }

  void SumColumns(const float* x, int64_t rows, int64_t columns, float* sums) const {
    ukernels->reductions.reduce(ReduceKind::kSum, {x, columns, rows, columns}, sums);
  }

  void SumPieces(const KernelCall& call, Region region) const {
    const DataType type = call.input().type;
    const int64_t width = row_pixels * channels;
    // A row of sums, and the pixels that fill no row.
    float* rest = OwnFloats(call, region.worker);
    float* widened = rest + 2 * width;
    for (int64_t piece = region.begin; piece < region.end; ++piece) {
      const int64_t first = piece % pieces * kPieceRows * row_pixels;
      const int64_t count = std::min(kPieceRows * row_pixels, pixels - first);
      const int64_t start = (piece / pieces * pixels + first) * channels;
      const float* x = type == DataType::kF32 ? call.In<float>() + start : widened;
      if (type != DataType::kF32) {
        ConvertFloats(type, call.In<uint16_t>() + start, DataType::kF32, widened, count * channels);
      }
      float* sums = reinterpret_cast<float*>(call.scratch) + piece * channels;
      const int64_t rows = count / row_pixels;
      if (row_pixels == 1 || rows == 0) {
        SumColumns(x, count, channels, sums);
        continue;
      }
      SumColumns(x, rows, width, rest);
      std::copy(x + rows * width, x + count * channels, rest + width);
      SumColumns(rest, row_pixels + count % row_pixels, channels, sums);
    }
  }

  void Excite(const KernelCall& call, Region images) const {
    const DataType type = call.output().type;
    float* values = OwnFloats(call, images.worker);
    float* hidden = values + channels;
    const auto divisor = static_cast<float>(pixels);
    for (int64_t image = images.begin; image < images.end; ++image) {
      float* sums = reinterpret_cast<float*>(call.scratch) + image * pieces * channels;
      for (int64_t count = pieces; count > 1; count = CeilDivide(count, kPieceRows)) {
        for (int64_t first = 0; first < count; first += kPieceRows) {
          SumColumns(sums + first * channels, std::min(kPieceRows, count - first), channels,
                     values);
          std::copy_n(values, channels, sums + first / kPieceRows * channels);
        }
      }
      ukernels->arithmetic(Arithmetic::kDiv, {sums, 1}, {&divisor, 0}, values, channels);
      layers->front().Apply(*ukernels, values, hidden);
      float* gate = type == DataType::kF32 ? call.Out<float>() + image * channels : values;
      layers->back().Apply(*ukernels, hidden, gate);
      if (type == DataType::kF32) continue;
      ConvertFloats(DataType::kF32, gate, type, call.Out<uint16_t>() + image * channels, channels);
    }
  }

  const MicrokernelTable* ukernels;
  const GateLayers* layers;
  int64_t channels;
  // Of one image.
  int64_t pixels;
  int64_t row_pixels;
  int64_t pieces;
  uint64_t workers_offset = 0;
  uint64_t worker_bytes = 0;
};

absl::StatusOr<double> EstimateSqueezeExcite(const Problem& problem, const Target& target) {
  for (size_t i = 1; i < problem.inputs.size(); ++i) {
    if (!problem.input(i).constant) return Unsupported("the weights are not constants");
  }
  return UsualSeconds(problem, Backend::kSimd, target);
}

absl::StatusOr<CompiledKernel> CompileSqueezeExcite(const Problem& problem, const Target& target,
                                                    WeightCache& cache) {
  const MicrokernelTable& ukernels = WidestMicrokernels(target);
  return CompiledKernel{
      .data = std::make_shared<GateLayers>(GateLayers{GateLayer(problem, 0, ukernels, cache),
                                                      GateLayer(problem, 1, ukernels, cache)}),
      .packed_inputs =
          1U << SqueezeExciteParams::WeightsInput(0) | 1U << SqueezeExciteParams::WeightsInput(1)};
}

absl::Status BindSqueezeExcite(const Problem& problem, Binder& binder) {
  const Operand& x = problem.input();
  const int64_t images = x.dims[0];
  const int64_t channels = x.dims[1];
  const int64_t hidden = problem.input(SqueezeExciteParams::WeightsInput(0)).dims[0];
  const int64_t pixels = x.count() / (images * channels);
  const int64_t row_pixels =
      channels % 16 == 0 && channels >= 64 ? 1 : std::max<int64_t>(kRowFloats / channels, 1);
  GateJob* job = binder.Keep(GateJob{.ukernels = &WidestMicrokernels(binder.target()),
                                     .layers = &binder.compiled<GateLayers>(),
                                     .channels = channels,
                                     .pixels = pixels,
                                     .row_pixels = row_pixels,
                                     .pieces = CeilDivide(pixels, kPieceRows * row_pixels)});
  const int64_t width = row_pixels * channels;
  binder.AddScratch(images * job->pieces * channels * sizeof(float));
  const int64_t widened = x.type == DataType::kF32 ? 0 : kPieceRows * width;
  job->worker_bytes = AlignUp((2 * width + widened + hidden) * sizeof(float));
  job->workers_offset = binder.AddScratch(binder.threads() * job->worker_bytes);
  const int64_t lanes = job->ukernels->lanes;
  binder.AddPhase<&GateJob::SumPieces>(job, images * job->pieces,
                                       4 * kPieceRows * CeilDivide(width, lanes));
  binder.AddPhase<&GateJob::Excite>(job, images, 4 * hidden * CeilDivide(channels, lanes));
  return absl::OkStatus();
}

}  // namespace

void AddSqueezeExciteKernels(KernelList& kernels) {
  KernelDef kernel{.op = op::kSqueezeExcite,
                   .types = {DataType::kF32},
                   .layouts = {.plain = false, .channels_last = true},
                   .estimate = EstimateSqueezeExcite,
                   .compile = CompileSqueezeExcite,
                   .bind = BindSqueezeExcite};
  kernels.push_back(kernel);
  kernel.variant = "f16";
  kernel.types = {DataType::kF16};
  kernels.push_back(kernel);
}

}  // namespace strop::simd
