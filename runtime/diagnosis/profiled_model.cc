#include "runtime/diagnosis/profiled_model.h"

namespace strop {

LoadOptions ProfiledModel::LoadOptionsFor(const Settings& other) const {
  LoadOptions options = record.options;
  options.optimize = other.optimize;
  options.optimizer.disabled_passes = other.disabled_passes;
  options.read.input_dims = other.shapes;
  return options;
}

absl::StatusOr<std::unique_ptr<Executor>> ProfiledModel::Start(
    std::shared_ptr<const CompiledModel> compiled, int threads) const {
  auto executor = std::make_unique<Executor>(std::move(compiled), threads);
  STROP_RETURN_IF_ERROR(executor->SelectSignature(signature));
  for (size_t i = 0; i < inputs.size(); ++i) {
    STROP_RETURN_IF_ERROR(executor->SetInputDims(i, inputs[i].dims));
    STROP_RETURN_IF_ERROR(executor->BindInput(i, inputs[i].data, inputs[i].byte_size()));
  }
  return executor;
}

}  // namespace strop
