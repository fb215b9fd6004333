// QuantizedConv, QuantizedConvTranspose and QuantizedMatMul.
#include <array>
#include <cstring>
#include <type_traits>

#include "kernels/common/requantize.h"
#include "kernels/common/type_conversion.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/quantized/int16_pairs.h"
#include "kernels/eigen/quantized/integer_sums.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

using Int32x4 = int32_t __attribute__((vector_size(16)));

// Flipping the sign bit of a signed number adds the same to it as to its zero point.
template <typename Unsigned>
struct Centred {
  explicit Centred(const KernelCall& call)
      : flip(Saturation::Of(call.input().type).min < 0 ? 1 << (8 * sizeof(Unsigned) - 1) : 0),
        zero_point(
            (call.has_input(kInputZeroPointInput) ? *call.In<Unsigned>(kInputZeroPointInput) : 0) ^
            flip) {}

  int32_t operator()(Unsigned x) const { return static_cast<Unsigned>(x ^ flip) - zero_point; }

  Unsigned flip;
  Unsigned zero_point;
};

void CentreBytes(const uint8_t* __restrict x, Centred<uint8_t> centred, int64_t count,
                 int16_t* __restrict y) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<int16_t>(centred(x[i]));
}

void CentreInPlanes(const uint16_t* __restrict x, Centred<uint16_t> centred, int64_t count,
                    int16_t* __restrict low, int16_t* __restrict high) {
  for (int64_t i = 0; i < count; ++i) {
    low[i] = static_cast<int16_t>(centred(x[i]) & 0xFF);
    high[i] = static_cast<int16_t>(centred(x[i]) >> 8);
  }
}

// The usual case, from bytes to bytes without a residual, in one pass.
void RequantizeBytes(const KernelCall& call, const Requantization& steps, const SumTile& tile) {
  const OutputTile out = tile.output;
  const auto columns = static_cast<int>(out.columns);
  const auto bias = OfTileColumns<int32_t>(call, kBiasInput, tile);
  const auto multipliers =
      OfTileColumns(steps.multipliers.data(), std::ssize(steps.multipliers), tile);
  const auto zero_point = static_cast<uint32_t>(steps.output.zero_point);
  const Float4 low = steps.output.min - steps.output.zero_point;
  const Float4 high = steps.output.max - steps.output.zero_point;
  const auto requantize = [&](Uint32x4 sums, ptrdiff_t column) {
    const auto total = Int32x4(sums + LoadVector<Uint32x4>(&bias[column]));
    const Float4 scaled =
        Float4(__builtin_convertvector(total, Float4::Vector)) * Float4::Load(&multipliers[column]);
    // Floats of this size have no fraction, so the sum's low bits are the rounded number.
    return Uint32x4((Clamp(scaled, low, high) + 0x1.8p23F).lanes) + zero_point;
  };
  const int32_t* next = tile.sums;
  for (int64_t row = 0; row < out.rows; ++row) {
    uint8_t* y = call.Out<uint8_t>() + out.offset + row * out.row_stride;
    for (ptrdiff_t c = 0; c < columns; c += kInt16Lanes, next += kInt16Lanes) {
      const LaneSums sums = LoadSums(next);
      const Uint8x8 bytes =
          LowBytes({requantize(sums.low, c), requantize(sums.high, c + Float4::kLanes)});
      if (c + kInt16Lanes <= columns) [[likely]] {
        std::memcpy(y + c, &bytes, kInt16Lanes);
      } else {
        for (int i = 0; i < columns - c; ++i) y[c + i] = bytes[i];
      }
    }
  }
}

// Any other case, in a pass over a row for each step. `Sum` is the type of the sums and the bias.
template <typename Sum>
void FinishRows(const KernelCall& call, const Requantization& steps, const SumTile& tile,
                const Sum* sums) {
  const OutputTile& out = tile.output;
  const auto columns = static_cast<int>(out.columns);
  const auto bias = OfTileColumns<Sum>(call, kBiasInput, tile);
  const auto multipliers =
      OfTileColumns(steps.multipliers.data(), std::ssize(steps.multipliers), tile);
  const bool rounds = !steps.has_sum || steps.rounds_before_sum;
  QuantizedPair pair = steps.sum;
  if (!rounds) pair.zero_points[0] = 0;
  const DataType type = call.output().type;
  std::array<Sum, kSumTileSide> totals;
  std::array<float, kSumTileSide> numbers;
  std::array<float, kSumTileSide> residual;
  for (int64_t row = 0; row < out.rows; ++row, sums += PaddedColumns(columns)) {
    const int64_t start = out.offset + row * out.row_stride;
    std::byte* y = call.Out() + start * SizeOf(type);
    for (int c = 0; c < PaddedColumns(columns); ++c) {
      totals[c] = static_cast<Sum>(static_cast<std::make_unsigned_t<Sum>>(sums[c]) + bias[c]);
      numbers[c] = static_cast<float>(totals[c]) * multipliers[c];
    }
    if (steps.multipliers.empty()) {
      ConvertRun(sizeof(Sum) == 4 ? DataType::kI32 : DataType::kI64, totals.data(), type, y,
                 columns);
      continue;
    }
    if (rounds) ApplySaturation(steps.output, numbers.data(), numbers.data(), columns);
    if (steps.has_sum) {
      const DataType added = call.input(kResidualInput).type;
      ConvertRun(added, call.In(kResidualInput) + start * SizeOf(added), DataType::kF32,
                 residual.data(), columns);
      AddQuantizedPairs(pair, numbers.data(), residual.data(), numbers.data(), columns);
    }
    ConvertRun(DataType::kF32, numbers.data(), type, y, columns);
  }
}

bool GoesFromBytesToBytes(const Problem& problem) {
  return SizeOf(problem.input().type) == 1 && SizeOf(problem.output().type) == 1 &&
         !problem.has_input(kResidualInput);
}

struct StaticProductJob {
  StaticProductJob(const Problem& problem, Binder& binder)
      : sums(problem, 1, binder), steps(&problem.params.Get<Requantization>()) {}

  void Centre(const KernelCall& call, Region region) const {
    sums.Centre(call, region, [&](int64_t /*item*/, int64_t begin, int64_t count, int16_t* y) {
      if (SizeOf(call.input().type) == 1) {
        CentreBytes(call.In<uint8_t>() + begin, Centred<uint8_t>(call), count, y);
      } else {
        CentreInPlanes(call.In<uint16_t>() + begin, Centred<uint16_t>(call), count, y,
                       y + sums.plane_size());
      }
    });
  }

  void Multiply(const KernelCall& call, Region region) const {
    sums.Multiply(call, region, [&](const SumTile& tile) {
      if (GoesFromBytesToBytes(call.problem)) return RequantizeBytes(call, *steps, tile);
      if (tile.sums != nullptr) return FinishRows(call, *steps, tile, tile.sums);
      FinishRows(call, *steps, tile, tile.wide_sums);
    });
  }

  IntegerSums sums;
  const Requantization* steps;
};

absl::Status BindStaticProduct(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<StaticProductJob>(problem, binder);
  job->sums.AddPhases(job, binder);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateStaticProduct(const Problem& problem, const Target& target) {
  return IntegerSums::Seconds(problem, /*centring=*/1,
                              /*finishing=*/GoesFromBytesToBytes(problem) ? 4 : 25, target);
}

}  // namespace

void AddEigenQuantizedProductKernels(KernelList& kernels) {
  KernelDef def{.op = op::kQuantizedMatMul,
                .backend = Backend::kEigen,
                .variant = "integer",
                .types = kQuantizedTypes,
                .estimate = EstimateStaticProduct,
                .bind = BindStaticProduct,
                .in_place_input = kResidualInput};
  kernels.push_back(def);

  def.layouts = {.plain = false, .channels_last = true};
  def.compile = TapMajorWeights::Compile;
  def.op = op::kQuantizedConvTranspose;
  kernels.push_back(def);

  def.op = op::kQuantizedConv;
  def.band_multiple = 1;
  kernels.push_back(def);
}

}  // namespace strop
