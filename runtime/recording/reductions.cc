// Pools, reductions and normalizations.
#include "kernels/core/constant_inputs.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/rows.h"
#include "runtime/recording/nodes.h"
#include "schema/ops/axes.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::replay {

void AddReduction(OpId op, const Ref& input, DimSpan dims, DimSpan axes, const Ref& output,
                  Recorder& recorder) {
  Ref source = input;
  simd::ForEachReductionStage(
      simd::ReductionOf(op), {dims.begin(), dims.end()}, axes,
      [&](const simd::ReductionStage& stage, bool is_last) {
        const Ref target =
            is_last ? output : recorder.Temporary(sizeof(float) * stage.blocks.slice_count());
        recorder.Add(SlicesStep{.input = std::exchange(source, target),
                                .output = target,
                                .shape = stage.blocks.shape(),
                                .reduce = stage.reduce,
                                .ending = stage.ending,
                                .terms = stage.terms});
      });
}

absl::Status RecordPool(const RecordedNode& node, Recorder& recorder) {
  STROP_ASSIGN_OR_RETURN(const simd::PoolLoop loop, simd::PlanPool(node.problem, node.target));
  recorder.Add(PoolStep{node.input(0), node.output(0), loop});
  return absl::OkStatus();
}

absl::Status RecordRows(const RecordedNode& node, Recorder& recorder) {
  using enum RowsStep::Function;
  const Problem& problem = node.problem;
  const Operand& x = problem.input();
  RowsStep step{.input = node.input(0), .output = node.output(0)};
  step.length = simd::RowLength(problem);
  step.rows = x.count() / step.length;
  if (const auto* norm = problem.params.Find<LayerNormParams>()) {
    step.function = problem.Is(op::kLayerNormalization) ? kLayerNorm : kRmsNorm;
    step.number = norm->epsilon;
    for (size_t i = 0; i < step.lists.size(); ++i) {
      step.lists[i] = node.input(i + 1);
      step.list_steps[i] = step.lists[i] && problem.input(i + 1).count() > 1 ? 1 : 0;
    }
  } else if (const auto* params = problem.params.Find<QuantizedSoftmaxParams>()) {
    step.function = kByteSoftmax;
    step.lists[0] = recorder.List<int32_t>(
        {params->table.data<int32_t>(), static_cast<size_t>(params->table.count())});
    step.number = params->multiplier;
    step.is_signed = x.type == DataType::kI8;
    step.rounding = simd::RoundingOf(params->output);
  }
  recorder.Add(step);
  return absl::OkStatus();
}

absl::Status RecordSlices(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  SlicesStep step{.input = node.input(0), .output = node.output(0)};
  if (problem.Is(op::kArgMax) || problem.Is(op::kArgMin)) {
    step.function = SlicesStep::Function::kFindExtreme;
    step.largest = problem.Is(op::kArgMax);
    step.last = problem.params.Get<ArgReduceParams>().select_last_index;
  } else if (problem.Is(op::kSoftmax) || problem.Is(op::kLogSoftmax) ||
             problem.Is(op::kLpNormalization)) {
    step.function = SlicesStep::Function::kRescale;
    step.rescaling = simd::RescalingOf(problem);
  } else {
    STROP_ASSIGN_OR_RETURN(const Dims axes, KnownReducedAxes(problem));
    AddReduction(problem.op->id, step.input, problem.input().dims, axes, step.output, recorder);
    return absl::OkStatus();
  }
  step.shape = MiddleAxis::Of(problem.input().dims, AxisOf(problem));
  recorder.Add(step);
  return absl::OkStatus();
}

}  // namespace strop::replay
