#include "runtime/compiled_model.h"

#include "runtime/plan.h"

namespace strop {

CompiledModel::CompiledModel(ModelDefinition definition, LoweringOptions options,
                             Precision precision)
    : CompiledModel(std::make_shared<const ModelDefinition>(std::move(definition)),
                    std::move(options), precision) {}

CompiledModel::CompiledModel(std::shared_ptr<const ModelDefinition> definition,
                             LoweringOptions options, Precision precision)
    : definition_(std::move(definition)),
      precision_(precision),
      store_(std::make_unique<PlanStore>()) {
  store_->options = std::move(options);
  for (const Signature& signature : definition_->signatures) {
    const std::shared_ptr<const Graph> unowned(std::shared_ptr<void>(), &signature.graph);
    planners_.push_back(std::make_unique<Planner>(
        InPrecision(unowned, precision, store_->options.backend), *store_));
  }
}

CompiledModel::~CompiledModel() = default;

size_t CompiledModel::packed_weight_bytes() const {
  const std::lock_guard lock(store_->mutex);
  return store_->weights.byte_size();
}

void CompiledModel::ObserveStages(std::function<void(PlannedStage)> observer) {
  const std::lock_guard lock(store_->mutex);
  store_->observer = std::move(observer);
}

}  // namespace strop
