#include "runtime/diagnosis/profiled_model.h"

namespace strop {

LoadOptions ProfiledModel::LoadOptionsFor(const Settings& other) const {
  LoadOptions options = record.options;
  options.optimize = other.optimize;
  options.optimizer.disabled_passes = other.disabled_passes;
  options.read.input_dims = other.shapes;
  return options;
}

absl::StatusOr<LoadedModel> ProfiledModel::Load(const Settings& other) const {
  return LoadBytes(record.bytes, LoadOptionsFor(other));
}

std::vector<Tensor> ProfiledModel::BorrowedInputs() const {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const TensorRef& input : inputs) {
    tensors.emplace_back(input.type, input.dims, Bytes::Borrow(input.data, input.byte_size()));
  }
  return tensors;
}

absl::StatusOr<std::unique_ptr<Executor>> ProfiledModel::Start(ModelDefinition definition,
                                                               const Settings& other) const {
  return Start(
      std::make_shared<const CompiledModel>(std::move(definition), other.lowering, other.precision),
      other.threads);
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
