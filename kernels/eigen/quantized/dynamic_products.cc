// DynamicQuantizedConv and DynamicQuantizedMatMul.
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/quantized/integer_sums.h"
#include "kernels/eigen/quantized/ranges.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop {
namespace {

struct DynamicProductJob {
  DynamicProductJob(const Problem& problem, Binder& binder)
      : range_count(InputRanges::CountIn(problem)),
        sums(problem, range_count, binder),
        ranges_offset(binder.AddScratch(range_count * sizeof(RangeQuantization))) {}

  RangeQuantization* Ranges(const KernelCall& call) const {
    return reinterpret_cast<RangeQuantization*>(call.scratch + ranges_offset);
  }

  void FindRanges(const KernelCall& call, Region region) const {
    const auto length = static_cast<size_t>(call.input().count() / range_count);
    for (int64_t i = region.begin; i < region.end; ++i) {
      Ranges(call)[i] = RangeQuantization::Of({call.In<float>() + i * length, length},
                                              call.params<InputRanges>().symmetric);
    }
  }

  void Centre(const KernelCall& call, Region region) const {
    sums.Centre(call, region, [&](int64_t item, int64_t begin, int64_t count, int16_t* y) {
      CentreByRange(Ranges(call)[item], call.In<float>() + begin, count, y);
    });
  }

  void Multiply(const KernelCall& call, Region region) const {
    sums.Multiply(call, region, [&](const SumTile& tile) { Dequantize(call, tile); });
  }

  void Dequantize(const KernelCall& call, const SumTile& tile) const {
    const OutputTile& out = tile.output;
    const auto columns = static_cast<int>(out.columns);
    const auto scales = OfTileColumns<float>(call, kWeightScaleInput, tile);
    const auto bias = OfTileColumns<float>(call, kBiasInput, tile);
    const auto* residual = call.In<float>(kResidualInput);
    const bool rows_are_items = !IsConvolution(*call.problem.op);
    // The residual may be the output's memory.
    std::array<float, kSumTileSide> y;
    for (int64_t row = 0; row < out.rows; ++row) {
      const int64_t item = range_count == 1 ? 0 : tile.item + (rows_are_items ? row : 0);
      const float scale = Ranges(call)[item].scale;
      const int32_t* totals = tile.sums + row * PaddedColumns(columns);
      for (int c = 0; c < PaddedColumns(columns); ++c) {
        y[c] = static_cast<float>(totals[c]) * (scale * scales[c]) + bias[c];
      }
      const int64_t start = out.offset + row * out.row_stride;
      for (int c = 0; residual != nullptr && c < columns; ++c) y[c] += residual[start + c];
      std::copy_n(y.begin(), columns, call.Out<float>() + start);
    }
    FinishTile(call, out, call.params<Activation>());
  }

  int64_t range_count;
  IntegerSums sums;
  uint64_t ranges_offset;
};

absl::Status BindDynamicProduct(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<DynamicProductJob>(problem, binder);
  binder.AddPhase<&DynamicProductJob::FindRanges>(job, job->range_count,
                                                  problem.input().count() / job->range_count);
  job->sums.AddPhases(job, binder);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateDynamicProduct(const Problem& problem, const Target& target) {
  return IntegerSums::Seconds(problem, /*centring=*/16, /*finishing=*/4, target);
}

}  // namespace

void AddEigenDynamicProductKernels(KernelList& kernels) {
  KernelDef def{.op = op::kDynamicQuantizedMatMul,
                .backend = Backend::kEigen,
                .variant = "integer",
                .types = {DataType::kF32},
                .estimate = EstimateDynamicProduct,
                .bind = BindDynamicProduct,
                .in_place_input = kResidualInput};
  kernels.push_back(def);

  def.op = op::kDynamicQuantizedConv;
  def.layouts = {.plain = false, .channels_last = true};
  def.compile = TapMajorWeights::Compile;
  kernels.push_back(def);
}

}  // namespace strop
