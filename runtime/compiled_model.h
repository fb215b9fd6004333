#pragma once

#include <memory>
#include <vector>

#include "optimizer/lowering/options.h"
#include "optimizer/lowering/precision.h"
#include "schema/graph/model_definition.h"

namespace strop {

class Planner;
struct PlanStore;

// A model and everything that its sessions share: plans and packed weights, made on demand.
// Thread-safe.
class CompiledModel {
 public:
  explicit CompiledModel(ModelDefinition definition, LoweringOptions options = {},
                         Precision precision = Precision::kAuto);
  ~CompiledModel();
  CompiledModel(const CompiledModel&) = delete;
  CompiledModel& operator=(const CompiledModel&) = delete;

  const ModelDefinition& definition() const { return definition_; }
  const Planner& planner(size_t signature) const { return *planners_[signature]; }
  // Of the packed weights that plans hold now.
  size_t packed_weight_bytes() const;

 private:
  ModelDefinition definition_;
  std::unique_ptr<PlanStore> store_;
  std::vector<std::unique_ptr<Planner>> planners_;
};

}  // namespace strop
