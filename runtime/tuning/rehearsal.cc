#include "runtime/tuning/rehearsal.h"

namespace strop {
namespace {

// A loop whose sizes grow plans a stage for every step.
constexpr size_t kMostRehearsedStages = 64;

}  // namespace

absl::StatusOr<Rehearsal> Rehearsal::Of(const SampleCall& call, LoweringOptions options) {
  options.follows_stored_plans = false;
  Rehearsal rehearsal;
  rehearsal.stages_ = std::make_shared<std::vector<PlannedStage>>();
  const auto model = std::make_shared<CompiledModel>(call.model, options, call.precision);
  model->ObserveStages([stages = rehearsal.stages_](PlannedStage stage) {
    if (stages->size() < kMostRehearsedStages) stages->push_back(std::move(stage));
  });
  rehearsal.executor_ = std::make_unique<Executor>(model, call.threads);
  Executor& executor = *rehearsal.executor_;
  STROP_RETURN_IF_ERROR(executor.SelectSignature(call.signature));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    STROP_RETURN_IF_ERROR(executor.SetInputDims(i, input.dims()));
    STROP_RETURN_IF_ERROR(executor.BindInput(i, input.data(), input.bytes().size()));
  }
  STROP_RETURN_IF_ERROR(executor.Run());
  model->ObserveStages(nullptr);
  return rehearsal;
}

}  // namespace strop
