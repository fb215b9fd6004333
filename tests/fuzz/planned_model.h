// Small models with plans, for the fuzzers' seeds and the tests of replays.
#pragma once

#include "schema/graph/model_definition.h"
#include "schema/graph/stored_plan.h"
#include "tests/kernels/samples.h"

namespace strop::fuzz {

struct PlannedModel {
  PlannedModel(Graph graph, std::vector<Tensor> inputs);
  // Of one node. With `has_fixed_weights`, all its inputs but the first are constants.
  static PlannedModel Of(absl::string_view op, Sample sample, bool has_fixed_weights);

  // For this CPU's class, unless another is named.
  void Plan(absl::string_view cpu_class = "");
  bool has_replay() const { return !plans.empty() && !plans.front().replay.words.empty(); }
  void Write(const std::string& path) const;
  std::string File() const;

  std::shared_ptr<ModelDefinition> model = std::make_shared<ModelDefinition>();
  std::vector<Tensor> inputs;
  std::vector<StoredPlan> plans;
};

}  // namespace strop::fuzz
