#pragma once

#include <memory>
#include <vector>

#include "optimizer/advisor/evidence.h"
#include "runtime/executor.h"
#include "runtime/loader/load.h"

namespace strop {

// One call of a model, to be diagnosed. Every run is made in a new session, from fresh state.
struct ProfiledModel {
  std::shared_ptr<const CompiledModel> model;
  LoadRecord record;
  // Those that `model` was made with.
  Settings settings;
  size_t signature = 0;
  // Their data must outlive the diagnosis.
  std::vector<TensorRef> inputs;

  // For loading the model again.
  LoadOptions LoadOptionsFor(const Settings& other) const;
  absl::StatusOr<LoadedModel> Load(const Settings& other) const;
  std::vector<Tensor> BorrowedInputs() const;
  // A session that is ready to run on the inputs.
  absl::StatusOr<std::unique_ptr<Executor>> Start(ModelDefinition definition,
                                                  const Settings& other) const;
  absl::StatusOr<std::unique_ptr<Executor>> Start(std::shared_ptr<const CompiledModel> compiled,
                                                  int threads) const;
};

}  // namespace strop
