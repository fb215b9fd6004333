#include "runtime/compiled_model.h"

#include "kernels/core/float_mode.h"
#include "optimizer/lowering/strictness.h"
#include "runtime/plan.h"

namespace strop {
namespace {

const char* NameSuffix(Precision precision) {
  if (precision == Precision::kAuto) return " in its own precision";
  return precision == Precision::kF32 ? " in f32" : " in bf16";
}

}  // namespace

CompiledModel::CompiledModel(ModelDefinition definition, LoweringOptions options,
                             Precision precision)
    : CompiledModel(std::make_shared<const ModelDefinition>(std::move(definition)),
                    std::move(options), precision) {}

CompiledModel::CompiledModel(std::shared_ptr<const ModelDefinition> definition,
                             LoweringOptions options, Precision precision)
    : definition_(std::move(definition)),
      precision_(precision),
      store_(std::make_unique<PlanStore>(definition_->allowance.frees_weights)) {
  const FloatModeScope mode(DefaultFloatMode());
  MarkSensitiveGemms(*definition_);
  if (kVectorsAlwaysFlush) MarkReadersOfSubnormals(*definition_);
  store_->options = std::move(options);
  if (definition_->plans != nullptr && store_->options.follows_stored_plans)
    store_->stored = *definition_->plans;
  for (const Signature& signature : definition_->signatures) {
    const std::shared_ptr<const Graph> unowned(std::shared_ptr<void>(), &signature.graph);
    const std::shared_ptr<const Graph> graph =
        InPrecision(unowned, precision, store_->options.backend);
    std::string name = absl::StrCat("signature ", planners_.size(),
                                    graph == unowned ? "" : NameSuffix(precision), ":");
    planners_.push_back(std::make_unique<Planner>(graph, *store_, std::move(name)));
  }
}

CompiledModel::~CompiledModel() = default;

size_t CompiledModel::packed_weight_bytes() const {
  const std::lock_guard lock(store_->mutex);
  return store_->weights.byte_size();
}

int CompiledModel::pack_count() const {
  const std::lock_guard lock(store_->mutex);
  return store_->weights.pack_count();
}

void CompiledModel::ReleasePlans() const { store_->Clear(); }

void CompiledModel::ObserveStages(std::function<void(PlannedStage)> observer) {
  const std::lock_guard lock(store_->mutex);
  store_->observer = std::move(observer);
}

}  // namespace strop
