#include "runtime/compiled_model.h"

#include "kernels/core/float_mode.h"
#include "optimizer/lowering/strictness.h"
#include "runtime/plan.h"
#include "schema/support/page_pool.h"

namespace strop {
namespace {

const char* NameSuffix(Precision precision) {
  if (precision == Precision::kAuto) return " in its own precision";
  if (precision == Precision::kF16) return " in f16";
  return precision == Precision::kF32 ? " in f32" : " in bf16";
}

}  // namespace

CompiledModel::CompiledModel(ModelDefinition definition, LoweringOptions options,
                             Precision precision)
    : CompiledModel(std::make_shared<const ModelDefinition>(std::move(definition)),
                    std::move(options), precision) {}

CompiledModel::CompiledModel(std::shared_ptr<const ModelDefinition> definition,
                             LoweringOptions options, Precision precision)
    : definition_(std::move(definition)), precision_(precision) {
  const FloatModeScope mode(DefaultFloatMode());
  MarkSensitiveGemms(*definition_);
  if (kVectorsAlwaysFlush) MarkReadersOfSubnormals(*definition_);
  absl::Span<const StoredPlan> stored;
  if (definition_->plans != nullptr && options.follows_stored_plans) stored = *definition_->plans;
  const std::optional<Backend> backend = options.backend;
  if (!options.emulates_f16) precision = PrecisionOnHost(precision, backend);
  planner_ =
      std::make_unique<Planner>(std::move(options), stored, definition_->allowance.frees_weights);
  for (size_t i = 0; i < definition_->signatures.size(); ++i) {
    // A plan may outlive the model, and points into its graph.
    const std::shared_ptr<const Graph> own(definition_, &definition_->signatures[i].graph);
    const std::shared_ptr<const Graph> graph = InPrecision(own, precision, backend);
    planner_->AddSignature(
        graph, absl::StrCat("signature ", i, graph == own ? "" : NameSuffix(precision)));
  }
}

CompiledModel::~CompiledModel() = default;

size_t CompiledModel::packed_weight_bytes() const { return planner_->packed_weight_bytes(); }

int CompiledModel::pack_count() const { return planner_->pack_count(); }

int CompiledModel::plan_count() const { return planner_->plan_count(); }

void CompiledModel::ReleasePlans() const {
  planner_->Clear();
  definition_->allowance.memory->pool().Close();
}

void CompiledModel::ObserveStages(std::function<void(PlannedStage)> observer) {
  planner_->Observe(std::move(observer));
}

}  // namespace strop
