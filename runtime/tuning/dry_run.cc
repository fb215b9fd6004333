#include "runtime/tuning/dry_run.h"

namespace strop {

absl::StatusOr<DryRun> DryRun::Of(const SampleCall& call, LoweringOptions options) {
  options.follows_stored_plans = false;
  DryRun dry_run;
  dry_run.stages_ = std::make_shared<std::vector<PlannedStage>>();
  const auto model = std::make_shared<CompiledModel>(call.model, options, call.precision);
  model->ObserveStages(
      [stages = dry_run.stages_](PlannedStage stage) { stages->push_back(std::move(stage)); });
  dry_run.executor_ = std::make_unique<Executor>(model, call.threads);
  Executor& executor = *dry_run.executor_;
  STROP_RETURN_IF_ERROR(executor.SelectSignature(call.signature));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    STROP_RETURN_IF_ERROR(executor.SetInputDims(i, input.dims()));
    STROP_RETURN_IF_ERROR(executor.BindInput(i, input.data(), input.bytes().size()));
  }
  STROP_RETURN_IF_ERROR(executor.Run());
  model->ObserveStages(nullptr);
  return dry_run;
}

}  // namespace strop
