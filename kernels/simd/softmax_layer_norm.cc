// Softmax, LayerNormalization and RMSNormalization over the last axes, where each slice is a
// contiguous row.
#include <algorithm>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/middle_axis.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/byte_softmax.h"
#include "kernels/simd/rows.h"
#include "kernels/simd/simd.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/shape_rules.h"

namespace strop::simd {
namespace {

// What one row costs beyond its elements, in vector instructions.
constexpr int64_t kRowOverhead = 60;

int64_t RowCost(int64_t length, const MicrokernelTable& ukernels) {
  return kRowOverhead + 16 * CeilDivide(length, ukernels.lanes);
}

double RowsSeconds(const Problem& problem, int64_t length, const Target& target) {
  const MicrokernelTable& ukernels = WidestMicrokernels(target);
  const int64_t steps = problem.input().count() / length * RowCost(length, ukernels);
  return static_cast<double>(steps) / VectorsPerSecond(ukernels, target) / 2 +
         MemorySeconds(problem.BytesMoved(), target);
}

absl::StatusOr<double> EstimateSoftmax(const Problem& problem, const Target& target) {
  const Operand& x = problem.input();
  const int64_t axis = FirstAxisOfRow(problem);
  const MiddleAxis shape = MiddleAxis::Of(x.dims, axis);
  // Later axes that may grow are left to the kernel in reductions.cc, which takes only floats.
  const bool may_grow = IsFloat(x.type) && (x.dynamic_axes >> (axis + 1)) != 0;
  if (shape.inner != 1 || may_grow) return Unsupported("the axis is not the last");
  if (SizeOf(problem.output().type) == 2) return Unsupported("it has no 16-bit form");
  return RowsSeconds(problem, shape.size, target);
}

struct FloatSoftmax {
  const MicrokernelTable* ukernels;
  int64_t length;

  void Run(const KernelCall& call, Region rows) const {
    for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
      ukernels->softmax(call.In<float>() + at, call.Out<float>() + at, length);
    }
  }
};

absl::Status BindSoftmax(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const int64_t length = RowLength(problem);
  binder.AddPhase<&FloatSoftmax::Run>(binder.Keep(FloatSoftmax{&ukernels, length}),
                                      problem.input().count() / length, RowCost(length, ukernels));
  return absl::OkStatus();
}

void RunByteSoftmax(const ByteSoftmax& softmax, const KernelCall& call, Region rows) {
  softmax.Run(call.In<uint8_t>(), call.Out<uint8_t>(), call.scratch, rows);
}

absl::Status BindByteSoftmax(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<QuantizedSoftmaxParams>();
  const int64_t length = RowLength(problem);
  const ByteSoftmax softmax{&WidestMicrokernels(binder.target()),
                            params.table.data<int32_t>(),
                            params.multiplier,
                            RoundingOf(params.output),
                            length,
                            problem.input().type == DataType::kI8};
  binder.AddScratch(binder.threads() * softmax.bytes_per_thread());
  binder.AddPhase<RunByteSoftmax>(binder.Keep(softmax), problem.input().count() / length,
                                  kRowOverhead + 3 * length);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateNormalization(const Problem& problem, const Target& target) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no statistics");
  const int64_t outer_axes = FirstAxisOfRow(problem);
  const int64_t length = ElementCount(DimSpan(problem.input().dims).subspan(outer_axes));
  for (size_t i = 1; i < problem.inputs.size(); ++i) {
    const Operand& input = problem.input(i);
    const Dims strides = BroadcastStrides(input.dims, problem.input().dims);
    const bool is_one_row =
        input.count() == length &&
        std::count(strides.begin(), strides.begin() + outer_axes, 0) == outer_axes;
    if (input.type != DataType::kF32 || (input.count() != 1 && !is_one_row)) {
      return Unsupported("the scale or bias is not one row of float32");
    }
  }
  return RowsSeconds(problem, length, target);
}

struct RowNormalization {
  const MicrokernelTable* ukernels;
  int64_t length;
  float epsilon;
  bool centres;
  int64_t scale_step;
  int64_t bias_step;

  void Run(const KernelCall& call, Region rows) const {
    const FloatRun scale{call.In<float>(1), scale_step};
    const FloatRun bias{call.In<float>(2), bias_step};
    for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
      ukernels->normalize(call.In<float>() + at, centres, epsilon, scale, bias,
                          call.Out<float>() + at, length);
    }
  }
};

absl::Status BindNormalization(const Problem& problem, Binder& binder) {
  const auto step_of = [&](size_t i) {
    return problem.has_input(i) && problem.input(i).count() > 1 ? 1 : 0;
  };
  const RowNormalization rows{.ukernels = &WidestMicrokernels(binder.target()),
                              .length = RowLength(problem),
                              .epsilon = problem.params.Get<LayerNormParams>().epsilon,
                              .centres = problem.Is(op::kLayerNormalization),
                              .scale_step = step_of(1),
                              .bias_step = step_of(2)};
  binder.AddPhase<&RowNormalization::Run>(binder.Keep(rows), problem.input().count() / rows.length,
                                          RowCost(rows.length, *rows.ukernels));
  return absl::OkStatus();
}

}  // namespace

void AddSoftmaxLayerNormKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kSoftmax,
                     .types = {DataType::kF32},
                     .estimate = EstimateSoftmax,
                     .bind = BindSoftmax,
                     .in_place_input = 0});
  kernels.push_back({.op = op::kQuantizedSoftmax,
                     .types = kByteTypes,
                     .estimate = EstimateSoftmax,
                     .bind = BindByteSoftmax});
  for (const OpId op : OpIds{op::kLayerNormalization, op::kRMSNormalization}) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .estimate = EstimateNormalization,
                       .bind = BindNormalization,
                       .in_place_input = 0});
  }
}

}  // namespace strop::simd
