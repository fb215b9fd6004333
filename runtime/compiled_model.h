#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "optimizer/lowering/options.h"
#include "optimizer/lowering/precision.h"
#include "schema/graph/model_definition.h"

namespace strop {

class Planner;
struct PlannedStage;
struct PlanStore;

// A model and everything that its sessions share: plans and packed weights, made on demand.
// Thread-safe.
class CompiledModel {
 public:
  explicit CompiledModel(ModelDefinition definition, LoweringOptions options = {},
                         Precision precision = Precision::kAuto);
  CompiledModel(std::shared_ptr<const ModelDefinition> definition, LoweringOptions options,
                Precision precision);
  ~CompiledModel();
  CompiledModel(const CompiledModel&) = delete;
  CompiledModel& operator=(const CompiledModel&) = delete;

  const ModelDefinition& definition() const { return *definition_; }
  const std::shared_ptr<const ModelDefinition>& shared_definition() const { return definition_; }
  Precision precision() const { return precision_; }
  const Planner& planner(size_t signature) const { return *planners_[signature]; }
  // Of the packed weights that plans hold now.
  size_t packed_weight_bytes() const;
  // How many weights have been packed so far. Those from stored plans count in neither.
  int pack_count() const;
  // Frees the cached plans, and what only they hold. Later runs make again what they need.
  void ReleasePlans() const;
  // Hands over each stage that is planned from now on.
  void ObserveStages(std::function<void(PlannedStage)> observer);

 private:
  std::shared_ptr<const ModelDefinition> definition_;
  Precision precision_;
  std::unique_ptr<PlanStore> store_;
  std::vector<std::unique_ptr<Planner>> planners_;
};

}  // namespace strop
