// Softmax, LayerNormalization and RMSNormalization over the last axes, where each slice is a
// contiguous row.
#include <algorithm>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/simd.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/shape_rules.h"

namespace strop::simd {
namespace {

// What one row costs beyond its elements, in vector instructions.
constexpr int64_t kRowOverhead = 60;

int64_t FirstAxisOfRow(const Problem& problem) {
  const auto* norm = problem.params.Find<LayerNormParams>();
  const int64_t axis = norm != nullptr ? norm->axis : problem.params.Get<SoftmaxParams>().axis;
  return WrapAxis(axis, problem.input().rank());
}

int64_t RowLength(const Problem& problem) {
  return ElementCount(DimSpan(problem.input().dims).subspan(FirstAxisOfRow(problem)));
}

int64_t RowCost(int64_t length) {
  return kRowOverhead + 16 * CeilDivide(length, WidestMicrokernels().lanes);
}

double RowsSeconds(const Problem& problem) {
  const int64_t length = RowLength(problem);
  const int64_t steps = problem.input().count() / length * RowCost(length);
  return static_cast<double>(steps) / VectorsPerSecond(WidestMicrokernels()) / 2 +
         MemorySeconds(problem.BytesMoved());
}

absl::StatusOr<double> EstimateSoftmax(const Problem& problem) {
  if (RowLength(problem) != problem.input().dims[FirstAxisOfRow(problem)])
    return Unsupported("the axis is not the last");
  if (SizeOf(problem.output().type) == 2) return Unsupported("it has no 16-bit form");
  return RowsSeconds(problem);
}

absl::StatusOr<Kernel> PrepareSoftmax(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run =
                    [length = RowLength(problem)](const KernelCall& call) {
                      ParallelFor(call.input().count() / length, RowCost(length), [&](Share share) {
                        for (int64_t at = share.begin * length; at < share.end * length;
                             at += length) {
                          WidestMicrokernels().softmax(call.In<float>() + at, 1, nullptr,
                                                       call.Out<float>() + at, length);
                        }
                      });
                      return absl::OkStatus();
                    },
                .in_place_input = 0};
}

struct ByteSoftmax {
  Tensor table;
  float multiplier;
  Rounding output;
  int64_t length;

  // The exponentials come from a table, in scalar code. Only the scaling and rounding are
  // vectorized.
  void Row(const uint8_t* x, int32_t flip, float* scratch, uint8_t* y) const {
    const auto* weights = table.data<int32_t>();
    int32_t largest = 0;
    for (int64_t i = 0; i < length; ++i) largest = std::max(largest, x[i] ^ flip);
    int64_t total = 0;
    for (int64_t i = 0; i < length; ++i) {
      const int32_t weight = weights[largest - (x[i] ^ flip)];
      total += weight;
      scratch[i] = static_cast<float>(weight);
    }
    const float factor = multiplier / static_cast<float>(total);
    WidestMicrokernels().arithmetic(Arithmetic::kMul, {scratch, 1}, {&factor, 0}, scratch, length);
    WidestMicrokernels().quantize(scratch, 1, output, y, length);
  }
};

absl::StatusOr<Kernel> PrepareByteSoftmax(const Problem& problem, WeightCache& /*weights*/) {
  const auto& params = problem.params.Get<QuantizedSoftmaxParams>();
  const ByteSoftmax softmax{params.table, params.multiplier, RoundingOf(params.output),
                            RowLength(problem)};
  const uint64_t row_bytes = AlignUp(4 * softmax.length);
  return Kernel{
      .run =
          [softmax, row_bytes](const KernelCall& call) {
            const int64_t length = softmax.length;
            const int32_t flip = FormatOf(call.input().type, 0).flip;
            ParallelFor(call.input().count() / length, kRowOverhead + 3 * length, [&](Share share) {
              auto* scratch = reinterpret_cast<float*>(call.scratch + share.worker * row_bytes);
              for (int64_t at = share.begin * length; at < share.end * length; at += length) {
                softmax.Row(call.In<uint8_t>() + at, flip, scratch, call.Out<uint8_t>() + at);
              }
            });
            return absl::OkStatus();
          },
      .scratch_bytes = ThreadCount() * row_bytes};
}

absl::StatusOr<double> EstimateNormalization(const Problem& problem) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no statistics");
  const int64_t outer_axes = FirstAxisOfRow(problem);
  for (size_t i = 1; i < problem.inputs.size(); ++i) {
    const Operand& input = problem.input(i);
    const Dims strides = BroadcastStrides(input.dims, problem.input().dims);
    const bool is_one_row =
        input.count() == RowLength(problem) &&
        std::count(strides.begin(), strides.begin() + outer_axes, 0) == outer_axes;
    if (input.type != DataType::kF32 || (input.count() != 1 && !is_one_row)) {
      return Unsupported("the scale or bias is not one row of float32");
    }
  }
  return RowsSeconds(problem);
}

absl::StatusOr<Kernel> PrepareNormalization(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{
      .run =
          [length = RowLength(problem), epsilon = problem.params.Get<LayerNormParams>().epsilon,
           centres = problem.Is(op::kLayerNormalization)](const KernelCall& call) {
            const auto run_of = [&](size_t i) {
              return FloatRun{call.In<float>(i),
                              call.has_input(i) && call.input(i).count() > 1 ? 1 : 0};
            };
            const FloatRun scale = run_of(1);
            const FloatRun bias = run_of(2);
            ParallelFor(call.input().count() / length, RowCost(length), [&](Share share) {
              for (int64_t at = share.begin * length; at < share.end * length; at += length) {
                WidestMicrokernels().normalize(call.In<float>() + at, centres, epsilon, scale, bias,
                                               call.Out<float>() + at, length);
              }
            });
            return absl::OkStatus();
          },
      .in_place_input = 0};
}

}  // namespace

void AddSoftmaxLayerNormKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kSoftmax,
                     .types = {DataType::kF32},
                     .estimate = EstimateSoftmax,
                     .prepare = PrepareSoftmax});
  kernels.push_back({.op = op::kQuantizedSoftmax,
                     .types = kByteTypes,
                     .estimate = EstimateSoftmax,
                     .prepare = PrepareByteSoftmax});
  for (const OpId op : OpIds{op::kLayerNormalization, op::kRMSNormalization}) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .estimate = EstimateNormalization,
                       .prepare = PrepareNormalization});
  }
}

}  // namespace strop::simd
